// The segmented plans worth considering. Only the mean length is known, so each suits any spread, and the
// estimates only put the usual best first.
#include <cubefold/reduce/routines/segments/partition.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace cubefold::segmented {
namespace {

/// The states of a unit's run of cells are all in registers at once.
constexpr int run_bytes = 128;

/// A kernel here holds its tile hook several times over, so a long one gets the shortest tiles.
bool is_heavy(const Problem& problem) { return problem.signature->effort().element > 24; }

/// The plan of that kind of lines that a device usually runs best, but for its number of cubes.
Plan usual_plan(const Problem& problem, const Target& target, Lines lines) {
  const Layout& layout = problem.layout;
  const int size = problem.element_bytes();

  const Dim& along = dense::line_dim(layout, lines);
  Plan plan{.routine = Routine::Segments,
            .lines = lines,
            .team = std::min(8, target.plane_dim),
            .cube = target.is_gpu() ? 128 : 1,
            .group = 32};
  if (along.strides[layout.lead] == 1 && !is_heavy(problem)) plan.line = target.line_bytes / size;
  if (lines == Lines::Perpendicular) {
    // A plane's lines need not be longer than the rows.
    const auto needed = static_cast<int>(
        std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(ceil_div(along.extent, target.plane_dim), 256)));
    plan.line = std::min(target.is_gpu() ? plan.line : 4 * plan.line, needed);
    while (target.is_gpu() && along.extent % plan.line != 0) plan.line /= 2;
  }
  const std::int64_t bytes = std::int64_t{size} * plan.line * (is_packed(lines) ? layout.kept[0].extent : 1);
  plan.loads =
      is_heavy(problem)
          ? 1
          : (lines == Lines::Perpendicular || bytes < 8 ? 8 : (bytes <= 32 || !target.is_gpu() ? 4 : 2));
  return plan;
}

/// A cell is `lines` lines, or with 0 one element, and a unit's part of a window about `loads` of the widest
/// loads.
Plan with_windows(const Problem& problem, Plan plan, const Target& target, int lines, int loads) {
  const int width = is_packed(plan.lines) ? static_cast<int>(problem.layout.kept[0].extent) : 1;
  const int row = problem.element_bytes() * width;
  if (is_packed(plan.lines)) plan.line = dense::full_line(problem, target, plan.lines);
  plan.team = target.plane_dim;
  plan.group = std::max(1, plan.line * lines);
  plan.run = std::clamp(
      static_cast<int>(std::bit_ceil<std::uint64_t>(ceil_div(loads * target.line_bytes, plan.group * row))),
      2, 32);
  const int state = width * problem.signature->state_bytes();
  while (plan.run > 2 && plan.run * plan.group > plan.line && plan.run * state > run_bytes) plan.run /= 2;
  plan.loads = std::clamp(
      static_cast<int>(std::bit_floor<unsigned>(loads * target.line_bytes / (plan.line * row))), 1, 8);
  return plan;
}

/// A kernel reads packed rows element by element in several places, and many at once take seconds to compile.
bool compiles_quickly(const Problem& problem, const Target& target, const Plan& plan) {
  if (!is_packed(plan.lines) || !target.is_gpu()) return true;
  return (plan.run > 1 ? 2 * plan.group : plan.loads) * problem.layout.kept[0].extent <= 64;
}

/// Cells of one element make the scan longer, and save each segment its fringes. For a sum they break even at
/// about 25 lines a segment.
bool suits_single_elements(const Problem& problem, const Plan& plan) {
  const double mean =
      static_cast<double>(problem.layout.count()) / static_cast<double>(problem.segment_count);
  return is_packed(plan.lines) || mean * std::sqrt(problem.signature->effort().combine) < 25 * plan.line;
}

Lines best_lines(const Layout& layout) {
  const Dim& kept = layout.kept[0];
  const std::int64_t step = std::abs(layout.reduced[0].strides[layout.lead]);
  if (kept.extent == 1 || (step != 0 && step < kept.strides[layout.lead])) return Lines::Parallel;
  return kept.extent <= dense::short_row ? Lines::PackedColumns : Lines::Perpendicular;
}

bool suits(const Problem& problem) { return problem.segments.has_value(); }

std::vector<Estimate> estimates(const Problem& problem, const DeviceInfo& device,
                                const Misalignments& /*misalignments*/) {
  const Target& target = device.target;
  Plan usual = usual_plan(problem, target, best_lines(problem.layout));
  if (Partition(problem, target, usual).objection != nullptr)
    usual = usual_plan(problem, target, Lines::Parallel);
  const auto distance = [](double a, double b) { return std::abs(std::log2(a / b)); };
  const bool has_teams = target.is_gpu() && is_parallel(usual.lines);

  std::vector<Estimate> found;
  const auto consider = [&](Plan plan, double steps) {
    const int loads = plan.loads;
    for (plan.loads = std::max(1, loads / 2); plan.loads <= (plan.run > 1 ? 1 : 2) * loads; plan.loads *= 2) {
      const Partition work(problem, target, plan);
      if (work.objection != nullptr || !compiles_quickly(problem, target, plan)) continue;
      // At best every worker is resident from the start.
      const int usual_cubes = device.multiprocessors * (target.is_gpu() ? std::max(work.resident, 4) : 8);
      for (const int quarters : {3, 4, 8}) {
        plan.cubes = std::max(1, usual_cubes * quarters / 4);
        found.push_back({1 + 0.05 * (steps + distance(plan.loads, loads) + distance(quarters, 4)), plan});
      }
    }
  };
  if (!has_teams) {
    consider(usual, 0);
    return found;
  }
  for (const int team : {4, 8}) {
    Plan plan = usual;
    plan.team = team;
    consider(plan, 4 + distance(team, usual.team));
  }
  if (is_heavy(problem)) return found;
  const bool are_short = suits_single_elements(problem, usual);
  for (const int loads : {2, 4})
    consider(with_windows(problem, usual, target, 0, loads), (are_short ? 0 : 1) + distance(loads, 4));
  for (const int loads : {4, 8})
    consider(with_windows(problem, usual, target, 1, loads), (are_short ? 1 : 0) + distance(loads, 8));
  consider(with_windows(problem, usual, target, 2, 8), 2);
  return found;
}

std::vector<Plan> one_of_each_routine(const Problem& problem, const Target& target) {
  std::vector<Plan> plans;
  for (const Lines lines : {Lines::Parallel, Lines::Perpendicular, Lines::PackedColumns}) {
    Plan plan = usual_plan(problem, target, lines);
    plan.loads = std::min(plan.loads, 2);
    plan.cube = target.is_gpu() ? 2 * target.plane_dim : 1;
    for (const int cubes : {1, 200}) {
      plan.cubes = cubes;
      if (Partition(problem, target, plan).objection == nullptr) plans.push_back(plan);
    }
    plan.cubes = 3;
    for (const int cell : {0, 1}) {
      const Plan windowed = with_windows(problem, plan, target, cell, 2);
      if (compiles_quickly(problem, target, windowed) &&
          Partition(problem, target, windowed).objection == nullptr)
        plans.push_back(windowed);
    }
  }
  return plans;
}

}  // namespace

constinit const Family family{suits,     objection_of<Partition>, schedule, workspace_limit,
                              estimates, one_of_each_routine};

}  // namespace cubefold::segmented
