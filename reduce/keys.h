// Reductions by key: a result for each key, from the elements that have it, wherever they lie.
//
//   const std::array<Tensor, 2> inputs{values, keys};
//   reduce(device, ops::sum(), inputs, {&sums, 1}, {.keys = Keys{1000}});
#pragma once

#include <cstddef>
#include <cstdint>

namespace cubefold {

/// With this among the options, the request's last input has a key for each position of the one reduced axis
/// (by default the first). It is 1-d, and i32, i64, u32 or u64. In the outputs that axis has `size` entries.
///
/// A key's result is that of a segment of its elements, in their order, but indices count along the whole
/// axis. A negative key drops its element, and a key of `size` or more is a deferred error.
struct Keys {
  static constexpr std::int64_t max_size = (std::int64_t{1} << 31) - 2;

  std::int64_t size = 0;
  /// In place of the keys come the two outputs of ops::group, which has sorted them once for many calls.
  bool are_grouped = false;

  std::size_t inputs() const { return are_grouped ? 2 : 1; }
};

}  // namespace cubefold
