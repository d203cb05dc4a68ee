// The array API's include_initial, with which a scan's output is longer by one and starts with the result of
// no elements. Two reductions write the two parts of that one array, so nothing is copied.
#pragma once

#include <cubefold/reduce/reduce.h>

namespace cubefold::python {

/// The spec of that array, from a valid scan of one input and the output that it has by default.
TensorSpec with_initial(const Request& scan, const TensorSpec& output);

struct InitialAndRest {
  Request initial, rest;
  std::ptrdiff_t rest_offset;  ///< In bytes.
};
/// Throws Invalid unless the outputs are one array of the longer shape.
InitialAndRest split_off_initial(const Request& scan, std::span<const TensorSpec> outputs);

/// What writes the initial values.
struct Initial {
  /// The scan goes first, so that the output is untouched if it refuses its arguments.
  void run_after(const Reduction& rest, const void* input, void* output, Stream stream,
                 Workspace workspace = {}) const;

  Reduction reduction;
  std::ptrdiff_t rest_offset;
};

}  // namespace cubefold::python
