#include <cubefold/reduce/blocks/read_policy.h>
#include <cubefold/reduce/routines/dense/search.h>

#include <algorithm>
#include <bit>

namespace cubefold::dense {
namespace {

// These decide the bits of batch-invariant results.
constexpr std::int64_t bytes_in_a_row_part = 256 << 10;
constexpr std::int64_t elements_in_a_column_part = 2048;
constexpr std::int64_t lines_for_a_whole_cube = 1024;
constexpr std::int64_t most_lines_in_cpu_runs = 32;

}  // namespace

Order::Order(const Context& context, const DensePlan& plan, const Partition& work)
    : team(plan.team),
      line(is_parallel(plan.lines) ? plan.line : 1),
      piece(work.piece),
      loads(plan.lines == Lines::PackedRows ? plan.loads * work.width : plan.loads),
      parts(work.parts),
      streams(work.streams.of_tiles ? work.streams.count : 1),
      packs_runs(plan.lines == Lines::PackedRows && (work.reduced_lines > 1 || plan.loads * plan.team > 1)),
      has_head(ReadPolicy(context, work).end == LineEnd::HeadAndTail),
      joins_planes(work.teams.adjacent && team > work.teams.plane),
      pairs_lanes(line > 1 && folds_rows_together(work.teams, plan.lines, plan.run)),
      adds_atomically(parts > 1 && plan.merge == Merge::Atomic) {}

std::string Order::text() const {
  std::string text = fmt::format("t{}-v{}.{}-u{}-p{}", team, line, piece, loads, parts);
  for (const auto& [holds, word] : {std::pair(streams > 1, fmt::format("-g{}", streams)),
                                    {packs_runs, "-packed"},
                                    {has_head, "-head"},
                                    {joins_planes, "-planes"},
                                    {pairs_lanes, "-pairs"},
                                    {adds_atomically, "-atomic"}}) {
    if (holds) text += word;
  }
  return text;
}

std::string DensePlan::order(const Context& context) const {
  return Order(context, *this, Partition(context.problem, context.device.target, *this)).text();
}

/// One row must fill a good part of the device, and a thousand may not spend their time merging.
std::int64_t batch_invariant_parts(const Problem& problem) {
  const std::int64_t count = problem.layout.count();
  const std::int64_t wanted = problem.reduces_last_axis
                                  ? count * problem.element_bytes() / bytes_in_a_row_part
                                  : count / elements_in_a_column_part;
  return static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(wanted, 1, 512)));
}

/// Strides tell nothing here, since those of a single row look like any other's. So lines run along the row
/// if the last axis is reduced, which suits row-major data, and else the order is one that lines of any kind
/// give.
Plan batch_invariant_plan(const Problem& problem, const Target& target) {
  const std::int64_t count = problem.layout.count();
  const bool gpu = target.is_gpu();
  const int most_loads = is_heavy(problem) ? 2 : (problem.reduces_last_axis ? 4 : 8);
  DensePlan plan{.lines = Lines::Perpendicular, .loads = static_cast<int>(std::max<std::int64_t>(count, 1))};
  if (count > short_row || is_heavy(problem)) {
    if (problem.reduces_last_axis) {
      const LineBounds bounds(problem.layout.reduced[0]);
      plan.lines = Lines::Parallel;
      plan.line = std::min(full_line(problem, target, plan.lines), bounds.fitting);
    }
    const std::int64_t lines = count / plan.line;
    if (gpu) plan.team = power_above(ceil_div(lines, most_loads), 32);
    if (gpu && plan.line > 1 && lines >= lines_for_a_whole_cube) plan.team = 256;
    plan.loads = power_above(ceil_div(lines, plan.team), most_loads);
    if (!gpu && plan.line > 1 && lines <= most_lines_in_cpu_runs) plan.run = 4;
  }
  plan.cube = gpu ? 256 : 1;
  if (const std::int64_t parts = batch_invariant_parts(problem); parts > 1) {
    plan.cubes =
        static_cast<int>(std::min<std::int64_t>(parts * Partition(problem, target, plan).blocks, INT32_MAX));
    plan.merge = Merge::Chained;
  }
  return plan;
}

}  // namespace cubefold::dense
