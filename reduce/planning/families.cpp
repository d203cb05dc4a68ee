// Hands each question about plans to the families of routines.
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/planning/candidates.h>
#include <cubefold/reduce/planning/family.h>

#include <algorithm>

namespace cubefold {
namespace {

constexpr std::array families{&dense::family, &topk::family, &segmented::family};

const Family& family_of(const Plan& plan) {
  if (plan.routine == Routine::Segments) return segmented::family;
  return plan.routine == Routine::Dense ? dense::family : topk::family;
}

template <class Ask>
auto from_all(const Problem& problem, Ask ask) {
  decltype(ask(dense::family)) all;
  for (const Family* family : families) {
    if (family->suits(problem)) std::ranges::copy(ask(*family), std::back_inserter(all));
  }
  return all;
}

}  // namespace

const char* objection(const Problem& problem, const Target& target, const Plan& plan) {
  if (!family_of(plan).suits(problem)) return "that routine is for another kind of request";
  if (!is_power_of_two(plan.team) || !is_power_of_two(plan.cube) || !is_power_of_two(plan.line)) {
    return "its team, cube and line sizes must be powers of two";
  }
  if (!target.is_gpu() && plan.cube > 1) return "the CPU runs cubes of one unit";
  if (plan.cube < target.plane_dim || plan.cube > max_cube_dim)
    return "a cube has from one plane to 1024 units";
  if (plan.line > 256 || plan.loads > TileShape::max_lines) return "its tiles are too large";
  return family_of(plan).objection(problem, target, plan);
}

Schedule schedule(const Problem& problem, const DeviceInfo& device, const Plan& plan,
                  const Misalignments& misalignments) {
  const Target& target = device.target;
  if (const char* reason = objection(problem, target, plan)) {
    unsupported("{} cannot run the plan {} here: {}", target.name, plan_name(plan, target), reason);
  }
  return family_of(plan).schedule(problem, device, plan, misalignments);
}

std::size_t workspace_limit(const Problem& problem) {
  if (problem.is_empty()) return 0;
  return std::ranges::max(
      from_all(problem, [&](const Family& family) { return std::vector{family.workspace_limit(problem)}; }));
}

std::vector<Plan> candidates(const Problem& problem, const DeviceInfo& device,
                             const Misalignments& misalignments, std::size_t most) {
  std::vector<Estimate> found = from_all(
      problem, [&](const Family& family) { return family.estimates(problem, device, misalignments); });
  if (found.empty()) unsupported("no routine can serve this request on {}", device.name);
  const auto last = found.begin() + static_cast<std::ptrdiff_t>(std::min(most, found.size()));
  std::ranges::partial_sort(found, last);
  std::vector<Plan> plans;
  // The model is never so far out that a plan at twice the best estimate would win.
  for (auto next = found.begin(); next != last && next->microseconds <= 2 * found[0].microseconds; ++next)
    plans.push_back(next->plan);
  return plans;
}

std::vector<Plan> one_of_each_routine(const Problem& problem, const Target& target) {
  return from_all(problem, [&](const Family& family) { return family.one_of_each_routine(problem, target); });
}

}  // namespace cubefold
