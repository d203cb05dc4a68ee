// Runs calls inside the programs that XLA compiles, on its stream and in its memory. _jax.py is the other
// half.
//
// Tracing declares each call under a text that describes it, and the program hands that text to the handler.
// So the handler needs neither Python nor the GIL.
#pragma once

#include <nanobind/nanobind.h>

namespace cubefold::python {

void define_xla(nanobind::module_& module);

}  // namespace cubefold::python
