// The built-in fused functions: softmax, the norms, cross-entropy and quantize.
#pragma once

#include <cubefold/reduce/operations.h>

#include <nanobind/nanobind.h>

#include <string_view>

namespace cubefold::python {

void define_fused(nanobind::module_& module);

/// Takes PyTorch's names: "none", "sum" or "mean".
ops::LossReduction parse_loss_reduction(std::string_view name);

}  // namespace cubefold::python
