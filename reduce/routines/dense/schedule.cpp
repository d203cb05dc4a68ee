#include <cubefold/reduce/blocks/walk.h>
#include <cubefold/reduce/routines/dense/describe.h>
#include <cubefold/runtime/scratch.h>

#include <fmt/format.h>

#include <algorithm>

namespace cubefold::dense {
namespace {

class Scheduler {
 public:
  Scheduler(const Problem& problem, const Target& target, const Plan& plan, const Partition& work,
            const Misalignments& misalignments)
      : problem_(problem),
        target_(target),
        plan_(plan),
        work_(work),
        list_(problem.signature->types().index),
        b_(describe(list_, problem, target, plan, work, misalignments)) {}

  Schedule make() {
    if (work_.parts > 1) describe_split();
    if (work_.blocks * work_.parts > cubes_per_launch(plan_.cube))
      b_.first_cube = list_.number("first_cube", 0);
    b_.parameters = list_.parameters();

    Schedule result{plan_name(plan_, target_), {}, {}, {}, list_.workspace_bytes()};
    add_phases(result);
    result.kernels.emplace_back(dense_kernel, problem_.signature, std::move(b_));
    return result;
  }

 private:
  void describe_split() {
    Blueprint::Split& split = b_.split;
    split.merge = plan_.merge == Merge::Atomic ? Merge::Atomic : Merge::Chained;
    split.phase = list_.number("phase", 0);
    split.parts = list_.number("parts", work_.parts);
    split.blocks = list_.divisor("blocks", work_.blocks);
    // A GPU's cubes take tiles in turn, and move through memory together. A CPU's each take one stretch.
    const std::int64_t tile = std::int64_t{plan_.team} * plan_.loads;
    const bool in_turn = target_.is_gpu();
    split.step = list_.number("part_step", in_turn ? tile : tile * work_.tiles);
    split.span = in_turn ? b_.reduced_lines : split.step;
    split.stride = in_turn ? list_.number("tile_stride", tile * work_.parts) : Number::known(tile);
    if (split.merge == Merge::Atomic) {
      split.output_words = list_.operand("output_words", Op::Buffer,
                                         unsigned_twin(problem_.outputs()[0].type), problem_.inputs);
      return;
    }

    const std::vector<Type>& state = problem_.signature->state();
    for (const Type type : state) {
      split.states.push_back(list_.workspace(fmt::format("states{}", split.states.size()),
                                             type.line(work_.outputs_per_team),
                                             work_.kept_lines * work_.parts));
    }
    split.counters = list_.counters();
    const std::int64_t each = ceil_div(work_.parts, plan_.team);
    split.loads = each > 1 && !problem_.signature->has_large_state() ? 4 : 1;
    split.depth = walk_depth(ceil_div(each, split.loads));
  }

  void launch(std::vector<Launch>& launches, Phase phase, std::int64_t cubes) const {
    Launch each{0, 0, list_.bindings()};
    if (b_.split.phase.slot >= 0)
      each.bindings[b_.split.phase.slot].value = static_cast<std::uint64_t>(phase);
    add_launches(launches, std::move(each), cubes, plan_.cube, b_.first_cube);
  }

  void add_phases(Schedule& result) const {
    const std::int64_t cubes = work_.blocks * work_.parts;
    if (b_.split.merge == Merge::Atomic) launch(result.launches, Phase::Clear, work_.blocks);
    launch(result.launches, Phase::Reduce, cubes);
    if (b_.split.merge != Merge::Chained) return;
    launch(result.launches, Phase::Merge, work_.blocks);
    if (plan_.merge == Merge::LastCube && std::cmp_less_equal(work_.blocks, ScratchPool::counters)) {
      launch(result.launches_with_counters, Phase::ReduceAndMerge, cubes);
    }
  }

  const Problem& problem_;
  const Target& target_;
  const Plan& plan_;
  const Partition& work_;
  ParameterList list_;
  Blueprint b_;
};

}  // namespace

Schedule schedule(const Problem& problem, const DeviceInfo& device, const Plan& plan,
                  const Misalignments& misalignments) {
  const Partition work(problem, device.target, plan);
  return Scheduler(problem, device.target, plan, work, misalignments).make();
}

}  // namespace cubefold::dense
