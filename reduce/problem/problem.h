// A request, validated and analysed: all that planning starts from. Needs no device. Internal.
#pragma once

#include <cubefold/reduce/operation/signature.h>
#include <cubefold/reduce/problem/layout.h>
#include <cubefold/reduce/reduce.h>

namespace cubefold {

/// The most inputs and outputs together.
inline constexpr std::size_t max_operands = 32;

/// What the host and the kernels say of bad bounds, given the position, the value, and the extent or the
/// offset before it.
namespace bad_bounds {
inline constexpr const char* offset = "offsets[{}] is {}, outside the axis: use 0 to {}";
inline constexpr const char* begin = "begins[{}] is {}, outside the axis: use 0 to {}";
inline constexpr const char* end = "ends[{}] is {}, outside the axis: use 0 to {}";
inline constexpr const char* decrease = "offsets[{}] is {}, below the {} before it: offsets may not decrease";
}  // namespace bad_bounds

struct Problem {
  /// Throws Invalid or Unsupported. `wide` asks for 64-bit addressing where 32 would do.
  explicit Problem(const Request& request, bool wide = false);

  std::span<const TensorSpec> outputs() const { return std::span(operands).subspan(inputs); }
  /// Whether there is nothing to write, and so nothing to launch.
  bool is_empty() const { return element_count(operands.back().shape) == 0; }
  bool is_wide() const { return signature->types().index == u64; }
  /// How many of the inputs, the last, bound segments.
  std::size_t bounds() const { return segments ? segments->inputs() : 0; }
  /// The size of one element of the lead input.
  int element_bytes() const { return operands[layout.lead].type.bytes(); }
  /// The bytes of the lead input's distinct elements.
  std::int64_t input_bytes() const;
  bool is_small() const { return input_bytes() < 1 << 18; }

  std::vector<TensorSpec> operands;  ///< The inputs, then the outputs, as the caller sees them.
  std::size_t inputs = 1;
  std::size_t reads = 1;  ///< The inputs that are reduced. A fused write reads the rest.
  std::int64_t first_index = 0;
  std::shared_ptr<const Signature> signature;
  Layout layout;
  Extents entry_strides;  ///< For each operand: between the k entries of a result, or the words of a state.

  /// With segments, the layout's one reduced dimension is the whole axis, and is never reversed.
  std::optional<Segments> segments;
  std::int64_t segment_count = 0;
  Extents segment_strides;  ///< For each operand: from one segment's element to the next's.
};

/// Runs `action`, and puts the operation's name before the message of any Error that it throws.
template <class Action>
void naming_errors(const std::string& operation, Action action) {
  try {
    action();
  } catch (const Error& error) {
    throw Error(error.code(), operation + ": " + error.what());
  }
}

}  // namespace cubefold
