#include <cubefold/reduce/blocks/read_policy.h>
#include <cubefold/reduce/routines/dense/search.h>

#include <algorithm>
#include <set>

namespace cubefold::dense {
namespace {

std::set<int> line_sizes(const Context& context, Lines lines) {
  const Problem& problem = context.problem;
  const Target& target = context.device.target;
  const Dim& along = line_dim(problem.layout, lines);
  const int full = full_line(problem, target, lines);
  const auto [fitting, dividing] = LineBounds(along);
  std::set<int> sizes{std::min(full, fitting), std::min(full, dividing)};
  if (is_packed(lines)) {
    if (lines == Lines::PackedRows && full < 4) sizes.insert(2 * full);
    // Whole words are enough for a cover.
    if (problem.element_bytes() < 4) sizes.insert({std::max(1, full / 2), std::max(1, full / 4), 1});
  } else if (along.strides[problem.layout.lead] != 1) {
    return {1};
  } else {
    const int aligned = alignment_of(context, problem.layout.lead, {&along, full}) / problem.element_bytes();
    sizes.insert(std::min({aligned, dividing, full}));
    if (problem.element_bytes() < 4 && (aligned < full || dividing < full))
      sizes.insert({std::min(full / 2, 2 * fitting), std::min(full / 4, 2 * fitting)});
    // Where writing is much of the work, a line of outputs is one store.
    if (lines == Lines::Perpendicular && problem.layout.count() <= short_row)
      sizes.insert(std::min(full, target.line_bytes / problem.type_of(problem.first_output()).bytes()));
    // Shorter lines give more teams, and smaller states.
    if (lines == Lines::Perpendicular) sizes.insert(std::max(1, std::min({aligned, dividing, full / 2})));
  }
  if (problem.signature->has_large_state()) sizes.insert(1);
  return sizes;
}

/// Bands matter where the outputs are transposed, and not much less than the input.
std::vector<int> band_heights(const Problem& problem) {
  if (problem.is_small() || outputs_innermost(problem) == 0 ||
      problem.layout.count() * problem.element_bytes() > 512)
    return {1};
  const int sector = 32 / problem.type_of(problem.first_output()).bytes();
  return {1, sector / 2, sector};
}

/// A unit that has a row to itself, and little to do for it, takes several to have more loads in flight.
std::int64_t longest_run(const Problem& problem, const DensePlan& plan) {
  if (problem.is_small() || problem.signature->has_large_state() || plan.team > 1) return 1;
  const std::int64_t width = is_packed(plan.lines) ? other_dim(problem.layout, plan.lines).extent : 1;
  const std::int64_t line_bytes = std::max<std::int64_t>(plan.line * width * problem.element_bytes(), 4);
  return std::clamp<std::int64_t>(96 / (plan.loads * line_bytes), 1, 4);
}

}  // namespace

std::vector<Estimate> search_gpu(const Context& context, const Search& search) {
  const Problem& problem = context.problem;
  const DeviceInfo& device = context.device;
  Shortlist list(context, search, [&](const DensePlan& plan, const Partition& work) {
    return gpu_microseconds(context, plan, work);
  });
  const std::vector<int> bands = band_heights(problem);

  const auto consider = [&](const Loading& loading) {
    DensePlan plan = loading.plan;
    const std::int64_t longest = plan.loads < loading.lines_each ? 1 : longest_run(problem, plan);
    for (plan.run = 1; loading.may_stay_whole && plan.run <= longest; plan.run *= 2) {
      for (const int band : bands) {
        plan.interleave = band;
        if (band == 1 || plan.team <= 8) list.add(plan);
      }
    }
    if (loading.may_split && (plan.cube == 256 || plan.cube == 512))
      list.add_splits(loading, device.multiprocessors * (device.units_per_multiprocessor / plan.cube));
  };
  for (const Lines lines : all_lines) {
    if (!follows_memory(problem.layout, lines,
                        lines == Lines::PackedRows ? usual_packed_width(problem) : short_row))
      continue;
    for (const int line : line_sizes(context, lines)) {
      for (int cube = std::max(64, device.target.plane_dim); cube <= max_cube_dim; cube *= 2) {
        for (int team = 1; team <= cube; team *= 2) list.each_loading({lines, team, cube, line}, consider);
      }
    }
  }
  if (list.empty()) list.add({.cube = device.target.plane_dim});
  return list.estimates();
}

}  // namespace cubefold::dense
