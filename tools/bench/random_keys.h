// Draws cases that reduce by key, or gather their rows.
#pragma once

#include "bench/dice.h"

#include <functional>
#include <string>

namespace cubefold::bench {

/// Chooses an operation and a type for a case of the family "keyed" or "gathered". Each call of the result
/// rolls the same dice for a line of the list, whose rows have about that many bytes.
std::function<std::string(double bytes)> choose_keyed(Dice& dice, const std::string& family);

}  // namespace cubefold::bench
