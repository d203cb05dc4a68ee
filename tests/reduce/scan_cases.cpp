#include "reduce/scan_cases.h"

#include <cubefold/reduce/explain.h>
#include <cubefold/reduce/routines/scan/plan.h>

#include "support/devices.h"
#include "support/trial.h"

#include <map>
#include <tuple>

namespace cubefold::test {

Case scan_case(const Named& operation, Type type, const Shape& shape, Scan scan) {
  return {operation, {type, shape.extents}, {.axes = Axes{shape.axis}, .scan = scan}};
}

std::vector<std::string> scan_routines(const Request& request, std::size_t turn) {
  std::vector<std::string> plans = routine_plans(device().info(), request);
  if (scaled(1, 0, 0) == 1) return plans;
  std::map<std::tuple<Lines, bool, bool>, std::vector<std::string>> routines;
  for (const std::string& name : plans) {
    const Plan parsed = parse_plan(name);
    const scan::ScanPlan& plan = *parsed.as<scan::ScanPlan>();
    routines[{plan.lines, plan.part_tiles > 0, plan.lag > 0}].push_back(name);
  }
  plans.clear();
  for (const auto& [routine, alike] : routines) plans.push_back(rotate(alike, turn++));
  return plans;
}

}  // namespace cubefold::test
