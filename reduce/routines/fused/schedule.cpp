// Sorts the facts of a fused plan into what its kernel is compiled for and what each launch gives it.
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/routines/fused/kernel.h>
#include <cubefold/reduce/routines/fused/totals.h>

namespace cubefold::fused {
namespace {

using Kind = Tape::Output::Kind;

Blueprint::Segments declare_segments(ParameterList& list, const Problem& problem, const Partition& work) {
  Blueprint::Segments segments{
      list.divisor("segments", is_parallel(work.lines) ? problem.segment_count : work.kept_lines),
      list.number("segment_size", row_length(problem)),
      {}};
  for (std::size_t i = 0; i < problem.operands.size(); ++i)
    segments.strides.push_back(
        list.special(operand_name(problem, i) + "_segment_stride", problem.operands[i].segment_stride));
  return segments;
}

Blueprint::Abreast declare_abreast(ParameterList& list, const Problem& problem, const Partition& work) {
  const Layout& layout = problem.layout;
  const std::int64_t columns = layout.kept[0].extent;
  Blueprint::Abreast abreast{list.divisor("row_columns", layout.abreast),
                             list.divisor("rows_across", columns / layout.abreast),
                             list.divisor("lines_across", ceil_div(columns, work.line)),
                             {},
                             list.number("whole_rows", layout.outputs() / layout.abreast),
                             list.number("merges", 0),
                             walk_depth(ceil_div(layout.abreast * work.parts, work.teams.plane))};
  for (const std::int64_t stride : layout.abreast_strides)
    abreast.strides.push_back(
        list.special(operand_name(problem, abreast.strides.size()) + "_row_stride", stride));
  return abreast;
}

/// In parts. A stage may begin a row only once the one before has taken tickets for all of it.
std::int64_t lag_of(const Problem& problem, const FusedPlan& plan, const Partition& work) {
  const std::int64_t part_bytes =
      work.tiles * plan.cube * plan.loads * plan.line * problem.element_bytes() * streamed_inputs(problem);
  return std::min(work.parts + std::int64_t{plan.lag} * 1024 / part_bytes, work.blocks * work.parts);
}

Blueprint::Split declare_split(ParameterList& list, const Problem& problem, const FusedPlan& plan,
                               const Partition& work) {
  const std::vector<Formula::Pass>& passes = problem.signature->formula()->passes();
  Blueprint::Split split{list.divisor("parts", work.parts), {}, list.number("part_span", work.span),
                         list.number("stage", 0),           {}, walk_depth(ceil_div(work.parts, plan.team))};
  for (const Formula::Pass& pass : passes)
    split.states.push_back(
        list.states(pass.signature->state(), 1, work.rows * work.outputs_per_team * work.parts));
  if (plan.lag == 0 && !is_parallel(plan.lines) && problem.layout.abreast == 1)
    split.blocks = list.divisor("split_blocks", work.blocks);
  if (plan.lag == 0) return split;
  split.lag = list.number("lag", lag_of(problem, plan, work));
  split.counters = list.workspace("counters", u32, 1 + std::ssize(passes) * work.blocks);
  return split;
}

/// Those of the partial sums, as Leftovers::dims. It is empty if cubes make none.
std::vector<Dim> dims_of_partials(const Problem& problem, const Partition& work, const Blueprint& b) {
  const Layout& layout = problem.layout;
  const auto summed = [&](std::int64_t extent) { return Dim{extent, Extents(layout.origins.size())}; };
  // Data that is less aligned than the plan was chosen for gives rows a head, which shifts their columns.
  if (work.cubes > 0 && b.io.reader.end == LineEnd::Exact) return {layout.reduced[0], summed(work.cubes)};
  if (!work.sums_parts) return {};
  std::vector<Dim> dims = is_parallel(work.lines) ? layout.reduced : std::vector{summed(work.parts)};
  if (is_parallel(work.lines)) dims[0] = summed(work.parts / (layout.count() / dims[0].extent));
  dims.insert(is_parallel(work.lines) ? dims.end() : dims.begin(), layout.kept.begin(), layout.kept.end());
  return dims;
}

Leftovers declare_totals(ParameterList& list, const Problem& problem, const Partition& work, Blueprint& b) {
  const Formula& formula = *problem.signature->formula();
  Leftovers leftovers{{}, work.outputs_per_team, {}, dims_of_partials(problem, work, b)};
  const Type item = problem.signature->types().accumulation.line(b.split ? work.outputs_per_team : work.line);
  const std::vector<std::size_t> totals = formula.outputs(Kind::Total);
  for (std::size_t i = 0; i < totals.size() && !leftovers.dims.empty(); ++i) {
    if (!formula.tape().outputs[totals[i]].varies) continue;
    const Slot sums = list.workspace("partial_sums" + std::to_string(i), item,
                                     b.split ? work.rows * work.parts : work.cubes * work.row_lines);
    b.partials.push_back({formula.outputs(Kind::Elements).size() + i, sums});
    leftovers.partials.emplace(totals[i], list.bindings()[sums]);
  }
  if (b.partials.size() < totals.size())
    b.saved = list.states(formula.ending().saved.result_types(), work.outputs_per_team, work.rows);
  for (const Slot slot : b.saved) leftovers.saved.push_back(list.bindings()[slot]);
  return leftovers;
}

Blueprint describe(ParameterList& list, const Context& context, const FusedPlan& plan,
                   const Partition& work) {
  const Problem& problem = context.problem;
  const ReadPolicy policy(context, work);
  Blueprint b{{list, policy, policy.prefetch_distance(work.parts)}, work.teams, work.resident, plan.loads};
  const bool has_ends = policy.end == LineEnd::Tail || policy.end == LineEnd::HeadAndTail;
  // A head takes a line away, and the last segment may be short.
  const bool may_lack_lines =
      problem.segments
          ? has_ends || work.parts > 1
          : has_ends && (work.row_lines < 2 ||
                         (work.parts > 1 && work.row_lines % (std::int64_t{plan.team} * plan.loads) == 1));
  b.depth = std::max(walk_depth(work.tiles), may_lack_lines ? 1 : 0);
  const bool are_whole = !has_ends && work.row_lines > 0 && work.row_lines % work.span == 0 &&
                         work.span % (std::int64_t{plan.team} * plan.loads) == 0 &&
                         problem.layout.count() % row_length(problem) == 0;
  const bool is_masking_free =
      context.device.target.is_gpu() && (problem.element_bytes() >= 4 || problem.input_bytes() < 16 << 20);
  b.tiles = are_whole ? Tiles::Whole : (b.depth == 1 && is_masking_free ? Tiles::Partial : Tiles::Both);
  b.rows = list.number("all_rows", work.rows);
  b.blocks = list.number("blocks", work.blocks);
  if (problem.segments) b.segments = declare_segments(list, problem, work);
  if (problem.layout.abreast > 1) b.abreast = declare_abreast(list, problem, work);
  if (work.is_split) b.split = declare_split(list, problem, plan, work);
  return b;
}

/// The cubes of each launch, which is given its position among these as its stage.
std::vector<std::int64_t> cubes_by_stage(const Problem& problem, const FusedPlan& plan, const Partition& work,
                                         const Blueprint& b) {
  if (!b.split) return {b.partials.empty() ? work.blocks : work.cubes};
  const std::int64_t passes = std::ssize(b.split->states), chunks = work.blocks * work.parts;
  if (!b.split->lag) return std::vector(passes + 1, chunks);
  return {ceil_div(1 + passes * work.blocks, plan.cube),
          (chunks + passes * lag_of(problem, plan, work)) * (passes + 1)};
}

}  // namespace

Schedule FusedPlan::schedule(const Context& context) const {
  const Problem& problem = context.problem;
  Schedule result;
  if (problem.layout.outputs() == 0) {
    add_totals(result, context, {});
    return result;
  }
  const Partition work(problem, context.device.target, *this);
  ParameterList list(problem.signature->types().index);
  Blueprint b = describe(list, context, *this, work);
  const Leftovers leftovers = declare_totals(list, problem, work, b);
  const std::vector<std::int64_t> stages = cubes_by_stage(problem, *this, work, b);
  const std::int64_t merging_cubes =
      b.abreast ? ceil_div(problem.layout.outputs() / problem.layout.abreast, cube / work.teams.plane) : 0;
  b.io.first_cube = declare_first_cube(list, std::max(std::ranges::max(stages), merging_cubes), cube);

  Launch each = result.add_kernel(problem, list, fused_kernel, b);
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    if (b.split) each.bindings[b.split->stage.slot].value = stage;
    add_launches(result.launches, each, stages[stage], cube, b.io.first_cube);
    if (!b.abreast || stage + 1 == stages.size()) continue;
    Launch merge = each;
    merge.bindings[b.abreast->merges.slot].value = 1;
    add_launches(result.launches, merge, merging_cubes, cube, b.io.first_cube);
  }
  add_totals(result, context, leftovers);
  return result;
}

}  // namespace cubefold::fused
