#include <cubefold/ir/fail.h>
#include <cubefold/reduce/planning/family.h>
#include <cubefold/reduce/planning/tuning.h>
#include <cubefold/runtime/environment.h>

namespace cubefold {

Strategy::Strategy(const Options& options) : allows_atomics(options.allow_atomics) {
  const std::string text = options.strategy.empty() ? environment("CUBEFOLD_STRATEGY") : options.strategy;
  if (text.empty() || text == "autotune") return;
  kind = text == "fastest" ? Kind::Fastest : (text == "inferred" ? Kind::Inferred : Kind::Named);
  if (kind == Kind::Named) named = parse_plan(text);
}

Choice::Choice(const Strategy& strategy, const Context& context)
    : strategy_(strategy),
      context_(context),
      first_(strategy.named ? *strategy.named : inferred_plan(context)),
      may_add_atomically_(strategy.allows_atomics && context.problem.signature->traits().is_sum &&
                          !context.problem.is_batch_invariant),
      keeps_bits_(context.problem.is_batch_invariant || !context.problem.signature->depends_on_order() ||
                  (strategy.kind != Strategy::Kind::Fastest && !may_add_atomically_)) {
  if (strategy.named && context.problem.is_batch_invariant && first_.serves(context) &&
      first_.order(context) != inferred_plan(context).order(context)) {
    unsupported("the plan {} is not batch-invariant: name one that `cubefold tune --batch-invariant` lists",
                first_.name(context.device.target));
  }
}

TuningKey Choice::key() const {
  if (keeps_order()) return tuning_key(context_, " order=" + first_.order(context_));
  return tuning_key(context_, may_add_atomically_ ? " atomics" : "");
}

std::vector<Plan> Choice::candidates(std::size_t most) const {
  const Target& target = context_.device.target;
  const Search search{.most = most,
                      .is_broad = true,
                      .allows_atomics = may_add_atomically_,
                      .like = keeps_order() ? &first_ : nullptr};
  std::vector<Plan> plans{first_};
  for (const Plan& plan : cubefold::candidates(context_, search)) {
    if (plans.size() < most && plan.name(target) != first_.name(target)) plans.push_back(plan);
  }
  return plans;
}

/// A key has many shapes, and two plans that have one order for the shape that was timed may part for
/// another.
Plan Choice::plan(const Record* record) const {
  if (record == nullptr || record->winner.empty()) return first_;
  const Plan winner = parse_plan(record->winner);
  const bool may_serve =
      winner.serves(context_) && (!keeps_order() || winner.order(context_) == first_.order(context_));
  return may_serve ? winner : first_;
}

Plan Choice::plan() const {
  return strategy_.tunes() ? plan(find_record(context_.device, key()).get()) : first_;
}

}  // namespace cubefold
