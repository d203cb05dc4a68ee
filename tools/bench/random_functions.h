// Draws cases of the built-in fused functions, in proportions like those that models have.
#pragma once

#include "bench/dice.h"

#include <functional>
#include <string>

namespace cubefold::bench {

/// Chooses a function and a type for a case of the family "forward" or "backward". Each call of the result
/// rolls the same dice for a line of the list, whose first input has about that many bytes.
std::function<std::string(double bytes)> choose_function(Dice& dice, const std::string& family);

}  // namespace cubefold::bench
