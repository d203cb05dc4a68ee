// What _authoring.py and _inspecting.py ask of the library.
#pragma once

#include <nanobind/nanobind.h>

namespace cubefold::python {

void define_authoring(nanobind::module_& module);

}  // namespace cubefold::python
