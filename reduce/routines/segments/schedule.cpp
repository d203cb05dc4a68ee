#include <cubefold/reduce/blocks/walk.h>
#include <cubefold/reduce/routines/dense/describe.h>
#include <cubefold/reduce/routines/segments/kernels.h>
#include <cubefold/reduce/routines/segments/partition.h>

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace cubefold::segmented {
namespace {

/// Any segment may be as long as the axis, and start anywhere in it.
dense::Blueprint describe_reading(ParameterList& list, const Problem& problem, const Target& target,
                                  const Partition& work, const Misalignments& misalignments) {
  dense::Blueprint reading = dense::describe(list, problem, target, work.reading, work.rows, misalignments);
  const bool is_bounded = problem.segments->form != Segments::Form::Bounds;
  const std::int64_t longest =
      is_bounded ? ceil_div(path_length(problem), work.workers) : problem.layout.count();
  const std::int64_t tile =
      std::int64_t{work.reading.team} * reading.loads * (is_parallel(reading.lines) ? reading.line : 1);
  reading.depth = std::max(1, walk_depth(ceil_div(longest, tile)));
  return reading;
}

/// Room for about twice the segments that usually end in a unit's run of so many elements.
int batches_for(const Problem& problem, int elements) {
  const std::int64_t wanted = ceil_div(2 * problem.segment_count * elements, problem.layout.count());
  return static_cast<int>(std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(wanted, 1, 4)));
}

Blueprint::Errors declare_errors(ParameterList& list, const Problem& problem) {
  const std::string& name = problem.signature->name();
  if (problem.segments->form == Segments::Form::Offsets) {
    const ErrorSite outside = list.error("outside", name, bad_bounds::offset);
    return {outside, outside, list.error("decrease", name, bad_bounds::decrease)};
  }
  const ErrorSite begin = list.error("begin", name, bad_bounds::begin);
  return {begin, list.error("end", name, bad_bounds::end), {}};
}

}  // namespace

Schedule schedule(const Problem& problem, const DeviceInfo& device, const Plan& plan,
                  const Misalignments& misalignments) {
  const Target& target = device.target;
  const Partition work(problem, target, plan);
  const Type index = problem.signature->types().index;
  ParameterList list(index);
  Blueprint b;
  b.dense = describe_reading(list, problem, target, work, misalignments);
  b.cube = plan.cube;
  b.resident = work.resident;
  b.plane = target.plane_dim;
  b.tiny = plan.group;
  b.team = plan.team;
  b.merge_cube = work.merge_cube;
  b.depth = std::max(1, walk_depth(ceil_div(work.workers, b.merge_teams().size)));
  b.form = problem.segments->form;
  b.segments = list.number("segments", problem.segment_count);
  b.extent = b.dense.count;
  if (b.form == Segments::Form::Size)
    b.size = list.number("size", std::min(problem.segments->size, problem.layout.count()));
  for (std::size_t i = 0; i < problem.operands.size(); ++i) {
    b.segment_strides.push_back(
        list.special(operand_name(problem, i) + "_segment_stride", problem.segment_strides[i], 1));
  }
  b.blocks = list.divisor("blocks", work.blocks);
  b.workers = list.number("workers", work.workers);
  const std::int64_t milestones = ceil_div(problem.segment_count, milestone_gap);
  if (b.form == Segments::Form::Bounds) {
    b.milestones = list.workspace("milestones", u64, milestones + 1);
  } else {
    b.stretch = list.number("stretch", ceil_div(path_length(problem), work.workers));
  }

  if (plan.run > 1) {
    b.cell = work.cell;
    b.run = plan.run;
    b.batches = batches_for(problem, b.cell * b.run);
  }
  if (target.is_gpu() && problem.bounds() > 0) b.errors = declare_errors(list, problem);
  b.cuts = list.workspace("cuts", index.line(2), work.workers);
  for (const Type type : problem.signature->state()) {
    b.states.push_back(list.workspace(fmt::format("states{}", b.states.size()),
                                      type.line(work.rows.outputs_per_team),
                                      2 * work.workers * work.rows.kept_lines));
  }
  if (work.workers * work.blocks > cubes_per_launch(max_cube_dim))
    b.dense.first_cube = list.number("first_cube", 0);
  b.dense.parameters = list.parameters();

  Schedule result{plan_name(plan, target), {}, {}, {}, list.workspace_bytes()};
  const auto launch = [&](Kernel (*generate)(const Signature&, const Blueprint&), std::int64_t cubes,
                          int cube) {
    add_launches(result.launches, {result.kernels.size(), 0, list.bindings()}, cubes, cube,
                 b.dense.first_cube);
    result.kernels.emplace_back(generate, problem.signature, b);
  };
  const int planes = b.cube / b.plane;
  if (b.form == Segments::Form::Bounds) {
    launch(measure_kernel, std::min<std::int64_t>(ceil_div(milestones, planes), 1 << 20), b.cube);
    launch(accumulate_kernel, 1, max_cube_dim);
  }
  launch(sweep_kernel, ceil_div(work.workers * work.blocks, planes), b.cube);
  launch(merge_kernel, ceil_div(work.workers, b.merge_cube / b.plane) * work.blocks, b.merge_cube);
  return result;
}

}  // namespace cubefold::segmented
