#include <cubefold/reduce/routines/dense/search.h>

#include <algorithm>
#include <set>

namespace cubefold::dense {
namespace {

std::set<int> line_sizes(const Context& context, Lines lines) {
  const int full = full_line(context.problem, context.device.target, lines);
  const auto [fitting, dividing] = LineBounds(line_dim(context.problem.layout, lines));
  std::set<int> sizes{std::min(full, fitting), std::min(full, dividing)};
  if (lines == Lines::Perpendicular)
    sizes.insert({std::min(2 * full, fitting), std::min(4 * full, fitting), std::min(16 * full, fitting)});
  if (context.problem.signature->has_large_state()) sizes.insert(1);
  return sizes;
}

/// Several short rows are folded together.
void add_runs(Shortlist& list, const Problem& problem, const Loading& loading) {
  DensePlan plan = loading.plan;
  const bool are_short = plan.lines == Lines::Parallel && loading.lines_each <= 32;
  const bool may_run = are_short && !problem.is_small() && !problem.signature->has_large_state();
  for (plan.run = 1; plan.run <= (may_run ? std::clamp(32 / plan.loads, 1, 8) : 1); plan.run *= 2)
    list.add(plan);
}

/// A CPU reads a few runs at a time much faster than many that lie far apart, and its next cube goes on with
/// the same few.
void add_splits_into_few_runs(Shortlist& list, const Problem& problem, const Loading& loading) {
  DensePlan plan = loading.plan;
  if (plan.lines != Lines::Parallel || problem.is_small()) return;
  plan.merge = Merge::Chained;
  for (const int runs : {8, 16}) {
    const std::int64_t parts = problem.layout.count() / problem.layout.reduced[0].extent / runs;
    plan.cubes = static_cast<int>(std::min<std::int64_t>(loading.blocks * parts, 1 << 30));
    if (parts > 1 && loading.blocks > 1) list.add(plan);
  }
}

}  // namespace

std::vector<Estimate> search_cpu(const Context& context, const Search& search) {
  const Problem& problem = context.problem;
  const int threads = working_threads(context);
  Shortlist list(context, search, std::bind_front(cpu_microseconds, std::cref(context)));

  const auto consider = [&](const Loading& loading) {
    if (loading.may_stay_whole) add_runs(list, problem, loading);
    if (loading.may_split && (threads > 1 || search.like != nullptr)) list.add_splits(loading, 4 * threads);
    if (loading.may_split && search.like == nullptr) add_splits_into_few_runs(list, problem, loading);
  };
  for (const Lines lines : list.kinds_of_lines(short_row))
    list.each_loading({.lines = lines}, line_sizes(context, lines), consider);
  if (list.empty()) list.add({});

  // Only timing tells whether a CPU gains by streams, so they come just behind the best few plans.
  for (auto [microseconds, plan] : list.best(problem.is_small() ? 0 : 6)) {
    plan.interleave = 4;
    if (Partition(problem, context.device.target, plan).streams.count > 1) list.add(plan, 1.01);
  }
  return list.estimates();
}

}  // namespace cubefold::dense
