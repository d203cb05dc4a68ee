// A name that parses gives a plan, whose own name gives it back.
#include <cubefold/reduce/planning/plan.h>

#include "fuzz.h"

namespace cubefold::test {

void fuzz(std::string_view input) {
  const std::optional<Plan> plan = unless_refused([&] { return parse_plan(input); });
  if (!plan) return;
  for (const char* target : {"cpu", "sim", "sim:64"})
    require(parse_plan(plan_name(*plan, parse_target(target))) == *plan, "a plan's name gives it back");
}

}  // namespace cubefold::test
