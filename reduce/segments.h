// Reductions of segments: stretches of one axis, each with a result of its own.
#pragma once

#include <cubefold/reduce/tensor.h>
#include <cubefold/runtime/device.h>

#include <cstdint>
#include <span>

namespace cubefold {

/// With this among the options, the one reduced axis (by default the first) is cut into segments, and in the
/// outputs it has an entry for each. Top-k's k entries are a further axis after it.
///
/// Indices count from a segment's begin. An empty segment gives the identity, NaN for a float mean, and index
/// -1.
struct Segments {
  /// Offsets and bounds are the request's last inputs: 1-d, and i32, i64, u32 or u64.
  enum class Form : std::uint8_t {
    Size,     ///< Of `size` elements each, and a shorter one for what is left.
    Offsets,  ///< One tensor of n + 1 offsets that do not decrease.
    Bounds,   ///< n begins, then n ends, in any order and free to overlap. An end before its begin is empty.
  };
  Form form = Form::Offsets;
  std::int64_t size = 0;

  std::size_t inputs() const { return static_cast<std::size_t>(form); }
};

/// Checks one tensor of offsets, or begins and ends, against an axis of `extent` elements, and throws Invalid
/// naming the first bad value. It waits for the stream, so a reduction on a GPU does not call it: there, a
/// kernel finds a bad value, and Device::synchronize or the stream's next reduction throws. On the CPU every
/// run does.
void validate_segments(Device& device, std::int64_t extent, std::span<const Tensor> bounds,
                       Stream stream = {});

/// How many segments there are. Throws Invalid unless the tensors fit the form.
std::int64_t count_segments(const Segments& segments, std::int64_t extent,
                            std::span<const TensorSpec> bounds);

}  // namespace cubefold
