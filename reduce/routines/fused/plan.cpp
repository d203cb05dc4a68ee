#include <cubefold/reduce/blocks/read_policy.h>
#include <cubefold/reduce/routines/fused/plan.h>

#include <fmt/format.h>

namespace cubefold::fused {
namespace {

using Kind = Tape::Output::Kind;

/// For the columns that cubes sum, and besides what grows with the problem, for states and for totals.
constexpr std::int64_t most_column_bytes = 32 << 20;
constexpr std::int64_t spare_bytes = 1 << 20;

/// With a counter for each pass.
std::int64_t state_bytes(const Formula& formula) {
  std::int64_t bytes = 0;
  for (const Formula::Pass& pass : formula.passes()) bytes += pass.signature->state_bytes() + 4;
  return bytes;
}

/// Twice the rows, since lines may stick out of them.
std::int64_t padded_rows(const Problem& problem) { return 2 * row_count(problem); }

std::int64_t most_parts(const Problem& problem) {
  const std::int64_t count = row_length(problem);
  return count > 512 || problem.layout.abreast > 1 ? std::min(ceil_div(count, 256), max_parts) : 0;
}

/// Of a row's states and its partial sums.
std::int64_t bytes_for_each_part(const Problem& problem) {
  return state_bytes(*problem.signature->formula()) +
         std::ssize(totals_of_elements(problem)) * problem.signature->types().accumulation.bytes();
}

std::int64_t room_for_states(const Problem& problem) {
  return spare_bytes + padded_rows(problem) * most_parts(problem) * bytes_for_each_part(problem);
}

bool is_plain_sum(const Problem& problem, std::size_t total) {
  return !problem.signature->formula()->tape().outputs[total].operation;
}

/// The longest part, from half of `most` lines to all, that divides a run. It is 0 if there is none.
std::int64_t span_within(std::int64_t run, std::int64_t most) {
  for (std::int64_t parts = ceil_div(run, most); parts <= std::min(2 * run / most, max_parts); ++parts) {
    if (run % parts == 0) return run / parts;
  }
  return 0;
}

std::int64_t bytes_of_columns(const Problem& problem) {
  return std::ssize(totals_of_elements(problem)) * problem.layout.count() *
         problem.signature->types().accumulation.bytes();
}

std::int64_t most_column_cubes(const Problem& problem) {
  return sums_columns(problem)
             ? std::min(ceil_div(problem.layout.outputs(), 2), most_column_bytes / bytes_of_columns(problem))
             : 0;
}

int resident_of(const Problem& problem, const Target& target, const Partition& work) {
  // Cubes that sum columns are all resident at once, with 128 registers for each unit, or 168.
  if (work.cubes > 0)
    return std::max(1, (is_crowded(problem, work.loads * work.line) ? 384 : 512) / work.cube);
  // A row that is held from one stage to the next is kept widened, and a passing tile in part.
  const bool is_held = work.tiles == 1 && !work.is_split;
  const int size =
      is_held ? problem.signature->types().accumulation.bytes() : std::max(problem.element_bytes(), 3);
  const std::int64_t states =
      is_parallel(work.lines) ? 0 : work.line * state_bytes(*problem.signature->formula()) / 2;
  // Weights count too, unless they come in whole aligned lines at the very end.
  const std::int64_t inputs = is_held && work.end == LineEnd::Exact
                                  ? streamed_inputs(problem)
                                  : std::max(streamed_inputs(problem), inputs_in_lines(problem, work.lines));
  return resident_cubes(target, work.cube, inputs * work.loads * work.line * size + states);
}

}  // namespace

std::int64_t streamed_inputs(const Problem& problem) {
  // With one row, a weight looks like any other input.
  const auto is_streamed = [&](const Spread& spread) {
    return spread.varies && (spread.is_whole || problem.is_batch_invariant);
  };
  return std::max<std::int64_t>(1, std::ranges::count_if(problem.signature->typing().spreads, is_streamed));
}

std::int64_t inputs_in_lines(const Problem& problem, Lines lines) {
  const std::vector<std::size_t> inputs = problem.with_role(Role::Elements);
  return std::ranges::count_if(
      inputs, [&](std::size_t i) { return line_dim(problem.layout, lines).strides[i] != 0; });
}

std::vector<std::size_t> totals_of_elements(const Problem& problem) {
  const Formula& formula = *problem.signature->formula();
  std::vector<std::size_t> totals = formula.outputs(Kind::Total);
  std::erase_if(totals, [&](std::size_t i) { return !formula.tape().outputs[i].varies; });
  return totals;
}

bool sums_columns(const Problem& problem) {
  const Layout& layout = problem.layout;
  const std::vector<std::size_t> totals = totals_of_elements(problem);
  return !totals.empty() && layout.reduced.size() == 1 && std::ranges::all_of(totals, [&](std::size_t total) {
    const auto moves = [&](const Dim& dim) { return dim.strides[problem.first_output() + total] != 0; };
    return is_plain_sum(problem, total) && moves(layout.reduced[0]) &&
           std::ranges::none_of(layout.kept, moves);
  });
}

bool sums_along(const Problem& problem, std::size_t dims) {
  const std::vector<std::size_t> totals = totals_of_elements(problem);
  return !totals.empty() && std::ranges::all_of(totals, [&](std::size_t total) {
    const auto moves = [&](const Dim& dim) { return dim.strides[problem.first_output() + total] != 0; };
    return is_plain_sum(problem, total) &&
           std::ranges::none_of(std::span(problem.layout.reduced).first(dims), moves);
  });
}

bool is_crowded(const Problem& problem, int elements) {
  const std::int64_t values = streamed_inputs(problem) + std::ssize(totals_of_elements(problem));
  return values * elements * problem.signature->types().accumulation.bytes() > 320;
}

std::size_t workspace_limit(const Problem& problem) {
  const Formula& formula = *problem.signature->formula();
  const std::int64_t states = row_length(problem) > 1 ? room_for_states(problem) + 4096 : 0;
  if (formula.outputs(Kind::Total).empty()) return states;
  std::int64_t saved = 0;
  for (const Type type : formula.ending().saved.result_types())
    saved += padded_rows(problem) * type.bytes() + 4096;
  const std::int64_t columns = most_column_cubes(problem) * bytes_of_columns(problem) + 4096;
  // The reductions that finish the totals take a 64th of what they read.
  return states + saved + columns + std::max({problem.input_bytes(), saved, columns}) / 64 + spare_bytes;
}

Partition::Partition(const Problem& problem, const Target& target, const FusedPlan& plan)
    : Tiling(problem, target, {plan.lines, plan.team, plan.cube, plan.line, plan.loads, Reach::Rewrite}) {
  if (objection != nullptr) return;
  const int along = is_parallel(lines) ? line : 1;
  rows = kept_lines * std::max<std::int64_t>(problem.segment_count, 1);
  row_lines = problem.segments ? row_length(problem) / along : reduced_lines;
  blocks = ceil_div(rows, teams.count());
  tiles = ceil_div(row_lines, std::int64_t{team} * loads);
  const Layout& layout = problem.layout;
  const bool is_cut = plan.part_tiles > 0 && tiles > plan.part_tiles;
  span = std::int64_t{team} * loads * std::max<std::int64_t>(is_cut ? plan.part_tiles : tiles, 1);
  is_split = is_cut || layout.abreast > 1;
  sums_parts = is_split && !is_parallel(lines) && sums_along(problem, layout.reduced.size());
  if (is_cut && is_parallel(lines) && end == LineEnd::Exact && layout.reduced.size() > 1 &&
      sums_along(problem, 1)) {
    const std::int64_t shorter = span_within(layout.reduced[0].extent / line, span);
    sums_parts = shorter > 0 && row_lines / shorter <= most_parts(problem);
    if (sums_parts) span = shorter;
  }
  if (is_cut) {
    parts = ceil_div(row_lines, span);
    tiles = ceil_div(span, std::int64_t{team} * loads);
    stays_in_run = stays_in_run && span % (std::int64_t{team} * loads) == 0;
  }
  cubes = std::min({std::int64_t{plan.cubes}, blocks, most_column_cubes(problem)});

  resident = resident_of(problem, target, *this);
  objection = size_objection(problem, target, plan);
}

const char* Partition::size_objection(const Problem& problem, const Target& target,
                                      const FusedPlan& plan) const {
  const Formula& formula = *problem.signature->formula();
  if (problem.layout.abreast > 1 && (is_parallel(lines) || plan.lag > 0))
    return "rows that lie side by side take perpendicular lines, and no lag";
  if (is_packed(lines)) return "a fused function takes no packed lines";
  if (line * loads > TileShape::max_lines * (target.is_gpu() && is_parallel(lines) ? 1 : 4))
    return "its tiles are too large";
  if (!is_parallel(lines) && line >= 2 * problem.layout.kept[0].extent) return "its lines are too long";
  if (problem.segment_count > 1 && is_parallel(lines) && problem.segments->size % line != 0)
    return "its lines do not divide the segments";
  if (plan.cubes > 0 &&
      (cubes == 0 || !is_parallel(lines) || tiles != 1 || parts > 1 || end != LineEnd::Exact))
    return "cubes sum columns only of aligned rows that a team holds";
  if (is_split && (parts > max_parts ||
                   rows * outputs_per_team * parts * bytes_for_each_part(problem) > room_for_states(problem)))
    return "it cuts the rows into too many parts";
  if (plan.lag > 0 && (!target.is_gpu() || blocks * parts * std::ssize(formula.passes()) >= 1 << 28))
    return "it cannot lag here";

  // Each stage of a split row merges the passes before it anew.
  const std::int64_t merges = parts > 1 ? std::ssize(formula.passes()) : 1;
  const bool broadcasts = team > 1 && !(teams.adjacent && team <= teams.plane);
  const std::int64_t states = teams.shared_states() + (broadcasts ? merges * teams.count() : 0);
  const std::int64_t sums =
      sums_parts ? std::ssize(totals_of_elements(problem)) * teams.shared_states() * outputs_per_team
                 : (cubes > 0 ? cube * line : 0);
  const std::int64_t columns = sums * problem.signature->types().accumulation.bytes();
  return std::cmp_greater(states * outputs_per_team * state_bytes(formula) + columns + 1024,
                          target.shared_bytes)
             ? "its teams need more shared memory than the device has"
             : nullptr;
}

const char* objection_to(const FusedPlan& plan, const Problem& problem, const Target& target) {
  if (problem.pattern() != Pattern::Fuse) return wrong_routine;
  return problem.layout.outputs() == 0 ? nullptr : Partition(problem, target, plan).objection;
}

std::string FusedPlan::name(const Target& /*target*/) const {
  std::string text = fmt::format("fused-{}-t{}-c{}-v{}-u{}", name_of(lines), team, cube, line, loads);
  for (const auto& [word, number] : {std::pair("p", part_tiles), {"lag", lag}, {"s", cubes}}) {
    if (number > 0) text += fmt::format("-{}{}", word, number);
  }
  return text;
}

std::string FusedPlan::order(const Context& context) const {
  if (context.problem.layout.outputs() == 0) return "none";
  const Partition work(context.problem, context.device.target, *this);
  std::string text = fmt::format("{}-t{}-v{}-u{}-p{}x{}", name_of(lines), team, is_parallel(lines) ? line : 1,
                                 loads, work.parts, work.span);
  if (ReadPolicy(context, work).end == LineEnd::HeadAndTail) text += "-head";
  return work.cubes > 0 ? fmt::format("{}-c{}-s{}", text, cube, work.cubes) : text;
}

}  // namespace cubefold::fused
