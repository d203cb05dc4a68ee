#include "reduce/by_hand.h"

#include "reduce/plans.h"
#include "support/trial.h"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace cubefold::test {

Data all(double value, const std::map<std::int64_t, double>& but) {
  return [=](std::int64_t i) { return but.contains(i) ? but.at(i) : value; };
}

Data listed(const Numbers& values) {
  return [=](std::int64_t i) { return rotate(values, i); };
}

double counting(std::int64_t i) { return static_cast<double>(i); }

void check_gives(Case c, const Data& data, const Numbers& expected, double tolerance) {
  c.data = data;
  Trial trial(c);
  for (const std::string& strategy : strategies_of(c)) {
    trial.check(strategy);
    const Numbers values = trial.output(c.operation.parameters.with_indices ? 1 : 0).values();
    const auto same = [&](double a, double b) {
      return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a / b - 1) < tolerance;
    };
    CHECK_MESSAGE(std::ranges::equal(values, expected, same), describe(c), " under ", strategy, " gave ",
                  fmt::to_string(fmt::join(values, " ")));
  }
}

}  // namespace cubefold::test
