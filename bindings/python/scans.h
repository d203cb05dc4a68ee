// The scans: scan, cumulative_sum and cumulative_prod.
#pragma once

#include <nanobind/nanobind.h>

namespace cubefold::python {

void define_scans(nanobind::module_& module);

}  // namespace cubefold::python
