// The kernels of aten/, for torch.py.
#pragma once

#include <nanobind/nanobind.h>

namespace cubefold::python {

void define_torch_kernel(nanobind::module_& module);

}  // namespace cubefold::python
