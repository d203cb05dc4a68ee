// Folds that let the built-in fused functions do in one pass what their formulas do in two. Internal.
#pragma once

#include <cubefold/reduce/operation.h>

namespace cubefold {

/// e^x. A rough one is right only to the digits of a 16-bit float, and costs a tenth as much on a GPU.
Value exponential(const Value& x, bool is_rough);

/// The maximum, and the sum of e^(x - maximum). The gradient takes the maximum as a constant, which is right
/// for a function that any other shift would serve as well.
Operation max_and_sum(bool is_rough);

/// The sum of (maximum - x), or with a second input, of that times a weight. The gradient takes the maximum
/// and the weights as constants. The elements are of the accumulation type.
Operation shortfall(bool has_weights);

const Operation& root_mean_square();

/// Whether it is what ops::var or ops::stddev gave.
bool is_variance(const Operation& operation);

/// The mean as a centre and a small rest, and the standard deviation.
const Operation& mean_and_deviation();
/// (x - mean) / 2 from its results, which unlike the whole difference cannot overflow.
Value half_from_mean(const Value& x, const Values& results);

/// 1 / sqrt(deviation^2 + eps), in units that keep the square in range.
Value inverse_deviation(const Value& deviation, const Value& eps);

}  // namespace cubefold
