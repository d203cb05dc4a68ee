// cubefold's errors as Python's exceptions.
#pragma once

#include <nanobind/nanobind.h>

namespace cubefold::python {

void define_exceptions(nanobind::module_& module);

/// Sets Python's error from the exception that is being handled, in a function that nanobind does not wrap.
void raise_in_python();

}  // namespace cubefold::python
