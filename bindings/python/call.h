// One reduction called from Python.
#pragma once

#include "arrays.h"
#include "request.h"

namespace cubefold::python {

/// Gives an array, or a tuple of them if there are several results. `out` is None, an array, or a tuple with
/// one for each result. A warm call runs no Python code for NumPy and PyTorch. Other threads run while it
/// prepares, compiles and reduces.
nb::object run(const Call& call, std::span<const nb::handle> inputs, nb::handle out);

/// Waits for the stream that a call on this array would use, and throws any error that was deferred on it.
void synchronize(nb::handle array);

}  // namespace cubefold::python
