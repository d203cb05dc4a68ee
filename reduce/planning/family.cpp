#include <cubefold/ir/fail.h>
#include <cubefold/reduce/planning/family.h>

#include <algorithm>

namespace cubefold {
namespace {

/// A CPU's order is planned for this many threads. More would cut the work finer than a laptop needs, and
/// fewer would leave a server idle.
constexpr int usual_threads = 16;

template <class Ask>
auto from_all(const Problem& problem, Ask ask) {
  decltype(ask(*families()[0])) all;
  for (const Family* family : families()) {
    if (family->suits(problem)) std::ranges::move(ask(*family), std::back_inserter(all));
  }
  return all;
}

}  // namespace

Plan parse_plan(std::string_view name) {
  PlanWords words(name);
  for (const Family* family : families()) {
    std::optional<Plan> plan = family->parse(words);
    if (!plan) continue;
    plan->wide = words.take("wide");
    if (words.at_end()) return *plan;
    break;
  }
  words.refuse();
}

std::size_t workspace_limit(const Problem& problem) {
  if (problem.is_empty()) return 0;
  return std::ranges::max(
      from_all(problem, [&](const Family& family) { return std::vector{family.workspace_limit(problem)}; }));
}

std::vector<Plan> candidates(const Context& context, Search search) {
  const Target& target = context.device.target;
  std::vector<Estimate> found = from_all(context.problem, [&](const Family& family) {
    std::optional<Plan> invariant;
    if (context.problem.is_batch_invariant)
      search.like = &invariant.emplace(family.batch_invariant(context.problem, target));
    std::vector<Estimate> own = (target.is_gpu() ? family.search_gpu : family.search_cpu)(context, search);
    if (search.like == nullptr) return own;
    const std::string order = search.like->order(context);
    std::erase_if(own, [&](const Estimate& each) { return each.plan.order(context) != order; });
    if (own.empty() && search.like->serves(context)) own.push_back({0, *search.like});
    return own;
  });
  if (found.empty()) unsupported("no routine can serve this request on {}", context.device.name);
  std::ranges::stable_sort(found, {}, &Estimate::microseconds);
  std::vector<Plan> plans;
  for (const auto& [microseconds, plan] : found) {
    if (plans.size() == search.most || (search.prunes && microseconds > 2 * found[0].microseconds)) break;
    plans.push_back(plan);
  }
  return plans;
}

Plan inferred_plan(const Context& context) {
  if (context.device.target.is_gpu() || !context.problem.signature->depends_on_order())
    return candidates(context, {}).front();
  DeviceInfo usual = context.device;
  usual.multiprocessors = usual_threads;
  return candidates({context.problem, usual, context.misalignments}, {}).front();
}

std::vector<Plan> one_of_each_routine(const Context& context) {
  std::vector<Plan> plans = from_all(context.problem, [&](const Family& family) {
    return family.one_of_each_routine(context.problem, context.device.target);
  });
  std::erase_if(plans, [&](const Plan& plan) { return !plan.serves(context); });
  return plans;
}

}  // namespace cubefold
