#include "bench/views.h"

#include <cubefold/ir/fail.h>

#include "io/text.h"
#include "reference/walk.h"

#include <algorithm>
#include <array>
#include <functional>
#include <vector>

namespace cubefold::bench {
namespace {

void permute(TensorSpec& spec, const std::vector<int>& order) {
  const TensorSpec original = spec;
  std::vector<int> sorted = order;
  std::ranges::sort(sorted);
  for (std::size_t i = 0; i < std::max(order.size(), spec.shape.size()); ++i) {
    if (order.size() != spec.shape.size() || sorted[i] != static_cast<int>(i)) {
      invalid("view: perm must name each of the {} axes once, counting from 0", spec.shape.size());
    }
  }
  for (std::size_t i = 0; i < order.size(); ++i) {
    spec.shape[i] = original.shape[order[i]];
    spec.strides[i] = original.strides[order[i]];
  }
}

void slice(View& view, std::int64_t axis, std::int64_t begin, std::int64_t end, std::int64_t step) {
  view.offset += begin * view.spec.strides[axis];
  view.spec.shape[axis] = (end - begin + step - 1) / step;
  view.spec.strides[axis] *= step;
}

void apply(View& view, std::string_view text) {
  const std::vector<std::string_view> parts = io::split(text, ":");
  const Extents& shape = view.spec.shape;
  const std::int64_t last = std::ssize(shape) - 1;
  const auto is = [&](std::string_view kind, std::size_t numbers) {
    return parts.size() == numbers + 1 && parts[0] == kind && last >= 0;
  };
  const auto number = [&](std::size_t part, const char* name, std::int64_t least, std::int64_t most) {
    const std::int64_t value = io::parse_integer(parts[part], "view");
    if (value < least || value > most) invalid("view: in '{}', {} takes {} to {}", text, name, least, most);
    return value;
  };

  if (is("perm", 1)) {
    permute(view.spec, io::parse_axes(parts[1], "view"));
  } else if (is("from", 1)) {
    slice(view, last, number(1, "from", 0, shape[last] - 1), shape[last], 1);
  } else if (is("step", 1)) {
    slice(view, last, 0, shape[last], number(1, "step", 1, shape[last]));
  } else if (is("slice", 4)) {
    const std::int64_t axis = number(1, "the axis", 0, last);
    const std::int64_t begin = number(2, "the begin", 0, shape[axis] - 1);
    const std::int64_t end = number(3, "the end", begin + 1, shape[axis]);
    slice(view, axis, begin, end, number(4, "the step", 1, shape[axis]));
  } else if (is("broadcast", 2)) {
    const std::int64_t axis = number(1, "the axis", 0, last);
    if (shape[axis] != 1) invalid("view: '{}' needs an axis of extent 1, not {}", text, shape[axis]);
    view.spec.shape[axis] = number(2, "the extent", 1, max_elements / element_count(shape));
    view.spec.strides[axis] = 0;
  } else {
    invalid(
        "unknown view '{}': use -, perm:AXES, from:N, step:N, slice:AXIS:BEGIN:END:STEP or broadcast:AXIS:N",
        text);
  }
}

}  // namespace

View make_view(const TensorSpec& storage, std::string_view text) {
  check_spec(storage);
  View view{{storage.type, storage.shape, strides_of(storage)}, 0, element_count(storage.shape)};
  if (view.storage == 0) invalid("shape: {} has no elements to time", shape_text(storage.shape));
  for (const std::string_view step : io::split(text, "/")) {
    if (step != "-") apply(view, step);
  }
  return view;
}

// With the widest stride outermost, a view's elements come in the order of their addresses, so its sectors
// are one more than the steps that leave a sector. Whether a step does depends on the address modulo 32.
std::int64_t sector_bytes(const View& view) {
  constexpr std::int64_t sector = 32;
  const std::int64_t size = view.spec.type.bytes();
  std::vector<reference::Dimension> dimensions = reference::dimensions_of(view.spec);
  std::erase_if(dimensions, [](const auto& each) { return each.extent == 1 || each.stride == 0; });
  std::ranges::sort(dimensions, std::greater{}, &reference::Dimension::stride);

  std::array<std::int64_t, sector> blocks{};  // how many begin at each byte of a sector
  blocks[view.offset * size % sector] = 1;
  std::int64_t reach = (span_of(view.spec).size() - 1) * size;  // from a block's first element to its last
  std::int64_t sectors = 1;
  for (const auto [extent, stride] : dimensions) {
    const std::int64_t step = stride * size;
    reach -= (extent - 1) * step;
    std::array<std::int64_t, sector> inner_blocks{};
    for (std::int64_t byte = 0; byte < sector; ++byte) {
      for (std::int64_t i = 0; i < std::min(extent, sector); ++i) {
        const auto alike_below = [&](std::int64_t end) {
          return blocks[byte] * ((end - i + sector - 1) / sector);
        };
        const std::int64_t begin = byte + i * step;
        inner_blocks[begin % sector] += alike_below(extent);
        if ((begin + reach) / sector != (begin + step) / sector) sectors += alike_below(extent - 1);
      }
    }
    blocks = inner_blocks;
  }
  return std::min(sectors * sector, view.storage * size);
}

}  // namespace cubefold::bench
