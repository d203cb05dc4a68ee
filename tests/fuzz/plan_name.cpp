// A name that parses gives a plan, whose own name gives it back.
#include <cubefold/reduce/planning/family.h>

#include "fuzz.h"

namespace cubefold::test {

void fuzz(std::string_view input) {
  const std::optional<Plan> plan = unless_refused([&] { return parse_plan(input); });
  if (!plan) return;
  for (const char* name : {"cpu", "sim", "sim:64"}) {
    const Target target = parse_target(name);
    require(parse_plan(plan->name(target)).name(target) == plan->name(target), "a plan's name gives it back");
  }
}

}  // namespace cubefold::test
