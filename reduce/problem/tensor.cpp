#include <cubefold/ir/fail.h>
#include <cubefold/reduce/tensor.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cubefold {

void check_spec(const TensorSpec& spec) {
  const std::size_t rank = spec.shape.size();
  if (spec.type.lanes != 1) invalid("a tensor's type is an element type, not the line {}", spec.type);
  if (rank > max_rank) invalid("a tensor has at most {} axes, not {}", max_rank, rank);
  if (!spec.strides.empty() && spec.strides.size() != rank) {
    invalid("shape {} has {} axes but {} strides", shape_text(spec.shape), rank, spec.strides.size());
  }
  // In doubles, which are exact up to the limit and cannot wrap past it.
  double count = 1;
  double reach = 0;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::int64_t extent = spec.shape[axis];
    if (extent < 0)
      invalid("axis {} of shape {} has the negative extent {}", axis, shape_text(spec.shape), extent);
    if (extent < 2) continue;
    count *= static_cast<double>(extent);
    if (!spec.strides.empty())
      reach += std::abs(static_cast<double>(spec.strides[axis])) * static_cast<double>(extent - 1);
  }
  if (std::max(count, reach) > static_cast<double>(max_elements)) {
    invalid("shape {} is too large: a tensor and its strides reach at most 2^48 elements",
            shape_text(spec.shape));
  }
}

std::int64_t element_count(const Extents& shape) {
  return std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

Extents strides_of(const TensorSpec& spec) {
  if (!spec.strides.empty()) return spec.strides;
  Extents strides(spec.shape.size(), 1);
  for (std::size_t axis = strides.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * std::max<std::int64_t>(spec.shape[axis - 1], 1);
  }
  return strides;
}

Span span_of(const TensorSpec& spec) {
  const std::int64_t count = element_count(spec.shape);
  if (count == 0 || spec.strides.empty()) return {0, count};
  Span span{0, 1};
  for (std::size_t axis = 0; axis < spec.shape.size(); ++axis) {
    const std::int64_t reach = spec.strides[axis] * (spec.shape[axis] - 1);
    (reach < 0 ? span.begin : span.end) += reach;
  }
  return span;
}

std::string shape_text(const Extents& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

}  // namespace cubefold
