// Sorts the facts of a dense plan into what its kernel is compiled for and what each launch gives it.
#include <cubefold/reduce/routines/dense/kernel.h>
#include <cubefold/reduce/routines/dense/partition.h>
#include <cubefold/runtime/scratch.h>

namespace cubefold::dense {
namespace {

Blueprint::Split declare_split(ParameterList& list, const Context& context, const Partition& work,
                               Merge merge, const Blueprint& b) {
  const Problem& problem = context.problem;
  Blueprint::Split split;
  split.merge = merge == Merge::Atomic ? Merge::Atomic : Merge::Chained;
  split.phase = list.number("phase", 0);
  split.parts = list.number("parts", work.parts);
  split.blocks = list.divisor("blocks", work.blocks);

  // A GPU's cubes take tiles in turn, and move through memory together. A CPU's each take one stretch.
  const std::int64_t tile = std::int64_t{work.team} * work.loads;
  const bool in_turn = context.device.target.is_gpu();
  split.step = list.number("part_step", in_turn ? tile : tile * work.tiles);
  split.span = in_turn ? b.io.reader.reduced_lines : split.step;
  split.stride = in_turn ? list.number("tile_stride", tile * work.parts) : Number::known(tile);

  if (merge == Merge::Atomic) {
    const std::size_t output = problem.first_output();
    split.output_words =
        list.operand("output_words", Op::Buffer, unsigned_twin(problem.type_of(output)), output);
    return split;
  }
  split.states = list.states(problem.signature->state(), work.outputs_per_team, work.kept_lines * work.parts);
  split.counters = list.counters();
  const std::int64_t each = ceil_div(work.parts, work.team);
  split.loads = each > 1 && !problem.signature->has_large_state() ? 4 : 1;
  split.depth = walk_depth(ceil_div(each, split.loads));
  return split;
}

/// Code for both whole and partial tiles takes half as long again to compile, so it is kept for where masking
/// every tile would show: many narrow elements, which are bound by instructions.
Tiles tiles_of(const Context& context, const DensePlan& plan, const Partition& work, const Blueprint& b) {
  const Problem& problem = context.problem;
  const bool are_whole = b.io.reader.end != LineEnd::HeadAndTail && work.reduced_lines > 0 &&
                         work.reduced_lines % (std::int64_t{plan.team} * plan.loads) == 0;
  // The length of a column often changes, and one that happens to divide is not worth a kernel.
  if (are_whole && !plan.is_general && (b.depth == 0 || is_parallel(plan.lines))) return Tiles::Whole;
  const bool is_masking_free =
      context.device.target.is_gpu() && (problem.element_bytes() >= 4 || problem.input_bytes() < 16 << 20);
  return b.depth == 1 && (plan.is_general || is_heavy(problem) || is_masking_free) ? Tiles::Partial
                                                                                   : Tiles::Both;
}

Blueprint describe(ParameterList& list, const Context& context, const DensePlan& plan,
                   const Partition& work) {
  const Problem& problem = context.problem;
  const ReadPolicy policy(context, work);
  const PrefetchDistance ahead =
      work.streams.count == 1 ? policy.prefetch_distance(work.parts) : PrefetchDistance{};
  Blueprint b{{list, policy, ahead}, work.teams, work.resident, plan.run, plan.loads};

  const bool has_head = policy.end == LineEnd::HeadAndTail;  // which may leave no whole line
  b.depth = std::max(walk_depth(work.tiles), plan.is_general || (has_head && work.reduced_lines < 2) ? 1 : 0);
  b.tiles = tiles_of(context, plan, work, b);
  if (policy.end == LineEnd::RunTails)
    b.tails_depth =
        walk_depth(ceil_div(problem.layout.count() / work.shape.along->extent, plan.team * work.parts));

  if (work.band > 1)
    b.bands = {list.divisor("band_height", work.band), list.divisor("row_lines", work.row_lines),
               list.number("band_rows", work.kept_lines / work.row_lines)};
  if (work.streams.count > 1)
    b.streams = {work.streams.count, work.streams.of_tiles,
                 list.number("stream_length", work.streams.length)};
  if (work.parts > 1) b.split = declare_split(list, context, work, plan.merge, b);
  b.io.first_cube = declare_first_cube(list, work.blocks * work.parts, plan.cube);
  return b;
}

}  // namespace

Schedule DensePlan::schedule(const Context& context) const {
  const Partition work(context.problem, context.device.target, *this);
  ParameterList list(context.problem.signature->types().index);
  const Blueprint b = describe(list, context, *this, work);

  Schedule result;
  Launch each = result.add_kernel(context.problem, list, dense_kernel, b);
  const auto launch = [&](std::vector<Launch>& launches, Phase phase, std::int64_t count) {
    if (work.parts > 1) each.bindings[b.split.phase.slot].value = static_cast<std::uint64_t>(phase);
    add_launches(launches, each, count, cube, b.io.first_cube);
  };
  if (b.split.merge == Merge::Atomic) launch(result.launches, Phase::Clear, work.blocks);
  launch(result.launches, Phase::Reduce, work.blocks * work.parts);
  if (b.split.merge != Merge::Chained) return result;
  launch(result.launches, Phase::Merge, work.blocks);
  if (merge == Merge::LastCube && std::cmp_less_equal(work.blocks, ScratchPool::counters))
    launch(result.launches_with_counters, Phase::ReduceAndMerge, work.blocks * work.parts);
  return result;
}

Schedule OneShotPlan::schedule(const Context& context) const {
  DensePlan plan = *inferred_plan(context).as<DensePlan>();
  std::tie(plan.merge, plan.cubes) = std::pair(Merge::Atomic, cubes);
  if (may_chain && !Plan(plan).serves(context)) plan.merge = Merge::Chained;
  return Plan(plan).schedule(context);
}

}  // namespace cubefold::dense
