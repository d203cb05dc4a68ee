#include <cubefold/ir/fail.h>
#include <cubefold/reduce/planning/candidates.h>
#include <cubefold/reduce/planning/strategy.h>
#include <cubefold/reduce/planning/tuning.h>
#include <cubefold/runtime/environment.h>

#include <charconv>

namespace cubefold {
namespace {

int parse_cubes(std::string_view strategy) {
  const char* end = strategy.data() + strategy.size();
  int cubes = 0;
  if (std::from_chars(strategy.data() + strategy.find(':') + 1, end, cubes).ptr != end || cubes < 1) {
    invalid("strategy '{}' needs a positive number of cubes after the colon", strategy);
  }
  return cubes;
}

}  // namespace

Strategy::Strategy(const Options& options) : allow_atomics(options.allow_atomics) {
  const std::string text = options.strategy.empty() ? environment("CUBEFOLD_STRATEGY") : options.strategy;
  if (text.empty() || text == "autotune") return;
  if (text == "inferred") {
    kind = Kind::Inferred;
  } else if (text.starts_with("one-shot:") || text.starts_with("one-shot-or-chained:")) {
    kind = text.starts_with("one-shot:") ? Kind::OneShot : Kind::OneShotOrChained;
    plan.cubes = parse_cubes(text);
  } else {
    kind = Kind::Named;
    plan = parse_plan(text);
  }
}

Plan choose_plan(const Problem& problem, const DeviceInfo& device, const Strategy& strategy,
                 const Misalignments& misalignments) {
  if (strategy.kind == Strategy::Kind::Named) return strategy.plan;
  if (strategy.kind == Strategy::Kind::Autotune) {
    if (const auto winner = recorded_plan(problem, device, misalignments, strategy.allow_atomics))
      return *winner;
  }
  const Plan inferred = candidates(problem, device, misalignments, 1).front();
  if (!strategy.is_forced()) return inferred;
  if (inferred.routine != Routine::Dense) unsupported("only a sum can be added up by atomics");
  Plan plan = one_shot(inferred, strategy.plan.cubes);
  if (strategy.kind == Strategy::Kind::OneShotOrChained &&
      objection(problem, device.target, plan) != nullptr) {
    plan.merge = Merge::Chained;
  }
  return plan;
}

Plan one_shot(Plan plan, int cubes) {
  plan.cubes = cubes;
  plan.merge = Merge::Atomic;
  return plan;
}

}  // namespace cubefold
