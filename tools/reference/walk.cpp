#include "reference/walk.h"

#include <cubefold/ir/fail.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <utility>

namespace cubefold::reference {

std::vector<Dimension> dimensions_of(const TensorSpec& spec) {
  std::vector<Dimension> dimensions(spec.shape.size());
  std::int64_t inner = 1;
  for (std::size_t axis = dimensions.size(); axis-- > 0;) {
    dimensions[axis] = {spec.shape[axis], spec.strides.empty() ? inner : spec.strides.at(axis)};
    inner *= spec.shape[axis];
  }
  return dimensions;
}

Walk::Walk(const std::vector<Dimension>& dimensions) {
  for (const Dimension& dimension : dimensions) {
    size_ *= dimension.extent;
    if (dimension.extent > 1) dimensions_.insert(dimensions_.begin(), dimension);
  }
  if (dimensions_.empty()) dimensions_.emplace_back();
}

Walk Walk::picking(std::vector<std::int64_t> positions) const {
  for (std::int64_t& position : positions) {
    if (position < 0 || position >= size_)
      invalid("reference: the row {} is outside the input, which has {}", position, size_);
    position = offset(position);
  }
  Walk walk;
  walk.dimensions_ = dimensions_;
  walk.size_ = std::ssize(positions);
  walk.picked_ = std::move(positions);
  return walk;
}

std::int64_t Walk::step() const {
  return size_ > 1 ? std::abs(dimensions_[0].stride) : std::numeric_limits<std::int64_t>::max();
}

std::int64_t Walk::offset(std::int64_t position) const {
  std::int64_t result = 0;
  offsets(position, {&result, 1});
  return result;
}

void Walk::offsets(std::int64_t first, std::span<std::int64_t> offsets) const {
  if (!picked_.empty()) {
    std::copy_n(picked_.begin() + first, offsets.size(), offsets.begin());
    return;
  }
  const std::size_t outermost = dimensions_.size() - 1;
  std::array<std::int64_t, max_rank> index;
  for (std::size_t d = 0; d < outermost; ++d) {
    index[d] = first % dimensions_[d].extent;
    first /= dimensions_[d].extent;
  }
  index[outermost] = first;

  const Dimension inner = dimensions_[0];
  while (!offsets.empty()) {
    std::int64_t start = 0;
    for (std::size_t d = 0; d <= outermost; ++d) start += index[d] * dimensions_[d].stride;
    const std::int64_t run = std::min(inner.extent - index[0], std::ssize(offsets));
    for (std::int64_t i = 0; i < run; ++i) offsets[i] = start + i * inner.stride;
    offsets = offsets.subspan(run);
    index[0] += run;
    for (std::size_t d = 0; d < outermost && index[d] == dimensions_[d].extent; ++d) {
      index[d] = 0;
      ++index[d + 1];
    }
  }
}

}  // namespace cubefold::reference
