// Folds that let the built-in fused functions do in one pass what their formulas do in two. Internal.
#pragma once

#include <cubefold/reduce/operation.h>

namespace cubefold {

/// e^x. A rough one is right only to the digits of a 16-bit float, and costs a tenth as much on a GPU.
Value exponential(const Value& x, bool is_rough);

/// The maximum, and the sum of e^(x - maximum). The gradient takes the maximum as a constant, which is right
/// for a function that any other shift would serve as well.
Operation max_and_sum(bool is_rough);

/// The mean as a centre and a small rest, and the standard deviation.
const Operation& mean_and_deviation();

}  // namespace cubefold
