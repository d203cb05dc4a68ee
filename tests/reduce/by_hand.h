// Data and results that a test spells out.
#pragma once

#include "support/cases.h"
#include "support/launch.h"

#include <limits>
#include <map>

namespace cubefold::test {

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

/// The element at each offset.
using Data = std::function<double(std::int64_t)>;

Data all(double value, const std::map<std::int64_t, double>& but = {});
/// They repeat, if the tensor is longer.
Data listed(const Numbers& values);
double counting(std::int64_t i);

/// Checks the last output under every strategy. The tolerance is relative.
void check_gives(Case c, const Data& data, const Numbers& expected, double tolerance = 0);

}  // namespace cubefold::test
