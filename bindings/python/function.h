// The type of cubefold's public functions.
//
// Each wraps a Python function that takes the same arguments, and gives a Call of _call.py, the input arrays
// and `out`. That may depend on which arguments are arrays, but on nothing inside them. So it is asked once
// for each way of calling, and a warm call runs no Python code.
#pragma once

#include <nanobind/nanobind.h>

namespace cubefold::python {

void define_function(nanobind::module_& module);

}  // namespace cubefold::python
