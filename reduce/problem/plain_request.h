// A request with no complex tensor and no vector result, as a Problem takes it. Internal.
#pragma once

#include <cubefold/reduce/reduce.h>

namespace cubefold {

/// A complex tensor becomes two real ones. A vector becomes one more kept axis, along which the inputs are
/// broadcast and one more input counts up.
struct PlainRequest {
  /// Throws Invalid or Unsupported.
  explicit PlainRequest(const Request& given);

  /// Where one of its tensors lies among the caller's.
  struct Part {
    std::optional<std::size_t> tensor;  ///< Among the inputs and then the outputs. None if it has no memory.
    int offset = 0;                     ///< In bytes.
  };

  Request request;
  std::vector<Part> parts;  ///< For each input, and then each output.
  /// As the caller sees them, if they are complex.
  std::optional<std::vector<TensorSpec>> complex_outputs;

 private:
  void add_axis_of_entries(std::int64_t length);
  void split_inputs();
  void split_outputs(std::size_t first);
};

}  // namespace cubefold
