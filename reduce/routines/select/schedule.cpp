#include <cubefold/ir/fail.h>
#include <cubefold/reduce/blocks/declare.h>
#include <cubefold/reduce/routines/select/kernels.h>
#include <cubefold/reduce/routines/select/keys.h>
#include <cubefold/reduce/routines/select/partition.h>

#include <algorithm>
#include <bit>

namespace cubefold::topk {
namespace {

/// The dense reduction whose result is the best of some elements: NaN ranks above all, so it is the largest,
/// and the smallest only among NaNs.
const Operation& best_of(const Signature& signature) {
  return signature.traits().ranks == Direction::Largest ? ops::max() : ops::nanmin();
}

class Scheduler {
 public:
  Scheduler(const Problem& problem, const DeviceInfo& device, const Plan& plan, const Partition& work,
            const Misalignments& misalignments)
      : problem_(problem),
        signature_(*problem.signature),
        device_(device),
        target_(device.target),
        plan_(plan),
        work_(work),
        misalignments_(misalignments),
        list_(signature_.types().index),
        result_{plan_name(plan, target_), {}, {}, {}, 0} {}

  Schedule make() {
    describe_rows();
    if (plan_.routine == Routine::Tournament)
      launch(kernel(tournament_kernel), ceil_div(work_.rows, plan_.cube / target_.plane_dim));
    if (plan_.routine == Routine::Select) add_select();
    if (plan_.routine == Routine::Radix) add_radix();
    result_.workspace_bytes = list_.workspace_bytes();
    return std::move(result_);
  }

 private:
  void describe_rows() {
    const Layout& layout = problem_.layout;
    b_.cube = plan_.cube;
    b_.plane = target_.plane_dim;
    b_.line = work_.line;
    b_.loads = plan_.loads;
    b_.reads = problem_.reads;
    b_.inputs = problem_.inputs;
    b_.chunk = work_.chunk;
    b_.digit_bits = work_.digit_bits;
    b_.capacity = work_.capacity;
    b_.list = work_.list;
    for (std::size_t i = 0; i < problem_.operands.size(); ++i) {
      const bool is_read = i < problem_.reads;
      const DeclaredOperand declared = declare_operand(list_, problem_, i);
      const std::int64_t step = is_read ? layout.reduced[0].strides[i] : problem_.entry_strides[i];
      Patch patch{is_read ? work_.line : 1,
                  1,
                  list_.special(operand_name(problem_, i) + "_step", step, is_read ? 1 : 0),
                  {}};
      if (patch.items > 1 && target_.is_gpu())
        patch.alignment = alignment_of(problem_, misalignments_, i, {layout.reduced.data(), work_.line});
      b_.operands.push_back({declared.memory, declared.origin, patch});
    }
    b_.kept = declare_grid(list_, problem_, layout.kept);
    b_.rows = list_.number("rows", work_.rows);
    b_.extent = list_.number("extent", work_.extent);
    b_.k = list_.number("k", work_.k);
    b_.first_index = list_.special("first_index", problem_.first_index);
  }

  void add_select() {
    const Type element = signature_.types().input;
    for (const Partition::Level& level : work_.levels) {
      const std::string name = fmt::format("level{}", b_.levels.size() + 1);
      const Slot memory = list_.workspace(name, element, work_.rows * level.size);
      if (b_.levels.empty()) {
        add_first_level(level, memory);
      } else {
        add_higher_level(work_.levels[b_.levels.size() - 1], level, b_.levels.back().memory, memory);
      }
      b_.levels.push_back(
          {memory, list_.number(name + "_size", level.size),
           list_.number(name + "_group_shift", std::countr_zero(static_cast<unsigned>(level.group)))});
    }
    if (work_.guess_planes > 0) {
      b_.guess_planes = list_.number("guess_planes", work_.guess_planes);
      b_.guess_units = list_.number("guess_units", ceil_div(work_.k, work_.guess_planes));
    }
    launch(kernel(target_.is_gpu() ? select_kernel : cpu_select_kernel), work_.rows);
  }

  /// The problem's own inputs, with the axis cut into groups.
  void add_first_level(const Partition::Level& level, Slot memory) {
    const Layout& layout = problem_.layout;
    Extents shape;
    std::vector<Extents> strides(problem_.reads);
    const auto add_axis = [&](std::int64_t extent, const Dim& dim, int step) {
      shape.push_back(extent);
      for (std::size_t i = 0; i < problem_.reads; ++i) strides[i].push_back(dim.strides[i] * step);
    };
    for (auto dim = layout.kept.rbegin(); dim != layout.kept.rend(); ++dim) add_axis(dim->extent, *dim, 1);
    add_axis(level.size, layout.reduced[0], level.group);
    const TensorSpec output{signature_.types().input, shape};
    strides.push_back(strides_of(output));
    strides.back().push_back(0);
    add_axis(level.group, layout.reduced[0], 1);
    std::vector<bool> is_reduced(shape.size());
    is_reduced.back() = true;

    Problem groups = problem_;
    groups.inputs = groups.reads;
    groups.first_index = 0;
    groups.operands.resize(groups.reads);
    groups.operands.push_back(output);
    groups.entry_strides.assign(groups.operands.size(), 0);
    groups.signature = with_reads_of(signature_, best_of(signature_));
    groups.layout = analyse(shape, is_reduced, strides, layout.lead, false);
    Misalignments misalignments(groups.operands.size(), 0);
    std::vector<Binding> sources;
    for (std::size_t i = 0; i < groups.reads; ++i) {
      groups.layout.origins[i] += layout.origins[i];
      misalignments[i] = misalignments_[i];
      sources.push_back({Binding::From::Operand, i});
    }
    sources.push_back(list_.bindings()[memory]);
    add_dense(groups, misalignments, sources);
  }

  void add_higher_level(const Partition::Level& below, const Partition::Level& level, Slot from, Slot to) {
    const TensorSpec input{
        signature_.types().input, {work_.rows, level.size, level.group}, {below.size, level.group, 1}};
    add_dense(Problem({best_of(signature_), {input}, {.axes = Axes{2}}}), {0, 0},
              {list_.bindings()[from], list_.bindings()[to]});
  }

  /// A dense reduction as one step of this plan, with its operands found elsewhere.
  void add_dense(const Problem& step, const Misalignments& misalignments,
                 const std::vector<Binding>& sources) {
    std::vector<Estimate> plans = dense::family.estimates(step, device_, misalignments);
    std::erase_if(plans, [](const Estimate& estimate) { return estimate.plan.merge != Merge::None; });
    Schedule inner = dense::family.schedule(step, device_, std::ranges::min(plans).plan, misalignments);
    for (Launch& next : inner.launches) {
      next.kernel = result_.kernels.size();
      for (Binding& binding : next.bindings) {
        if (binding.from == Binding::From::Operand) binding = sources[binding.value];
      }
      result_.launches.push_back(std::move(next));
    }
    result_.kernels.push_back(inner.kernels[0]);
  }

  void add_radix() {
    Blueprint::Radix& radix = b_.radix;
    const Type index = signature_.types().index;
    radix.step = list_.number("step", 0);
    radix.passes = list_.number("passes", work_.passes);
    radix.parts = list_.number("parts", work_.parts);
    radix.room = list_.number("room", work_.room);
    radix.histograms = list_.workspace("histograms", index, work_.rows * work_.passes << work_.digit_bits);
    radix.progress = list_.workspace("progress", u64.line(progress_words), work_.rows * work_.passes);
    radix.counts = list_.workspace("counts", index, work_.rows);
    const bool merges_once = work_.room <= std::int64_t{work_.capacity} * merge_ways;
    for (const Type item : KeyArray::layout(Scoring(signature_.types().input, {}).type(), index)) {
      radix.from.push_back(list_.workspace("from", item, work_.rows * work_.room));
      radix.to.push_back(list_.workspace("to", item, merges_once ? 0 : work_.rows * work_.room));
    }

    const std::size_t sift = kernel(radix_kernel);
    for (std::int64_t step = 0; step < work_.passes + 2; ++step)
      launch(sift, work_.rows * work_.parts).bindings[radix.step.slot].value = step;
    launch(kernel(sort_runs_kernel), work_.rows * ceil_div(work_.room, work_.capacity));
    const std::size_t merge = kernel(merge_runs_kernel);
    bool is_swapped = false;
    for (std::int64_t length = work_.capacity; length < work_.room || length == work_.capacity;
         length *= merge_ways) {
      std::vector<Binding>& bindings = launch(merge, work_.rows * ceil_div(work_.room, plan_.cube)).bindings;
      bindings[radix.step.slot].value = length;
      for (std::size_t i = 0; is_swapped && i < radix.from.size(); ++i)
        std::swap(bindings[radix.from[i]], bindings[radix.to[i]]);
      is_swapped = !is_swapped;
    }
  }

  std::size_t kernel(Kernel (*generate)(const Signature&, const Blueprint&)) {
    b_.parameters = list_.parameters();
    result_.kernels.emplace_back(generate, problem_.signature, b_);
    return result_.kernels.size() - 1;
  }

  /// Cubes loop over their work, so a launch need not have one for each piece.
  Launch& launch(std::size_t kernel, std::int64_t pieces) {
    const auto cubes = static_cast<std::uint32_t>(std::min<std::int64_t>(pieces, 1 << 20));
    return result_.launches.emplace_back(Launch{kernel, cubes, list_.bindings()});
  }

  const Problem& problem_;
  const Signature& signature_;
  const DeviceInfo& device_;
  const Target& target_;
  const Plan& plan_;
  const Partition& work_;
  const Misalignments& misalignments_;
  ParameterList list_;
  Blueprint b_;
  Schedule result_;
};

}  // namespace

Schedule schedule(const Problem& problem, const DeviceInfo& device, const Plan& plan,
                  const Misalignments& misalignments) {
  const Partition work(problem, device.target, plan);
  return Scheduler(problem, device, plan, work, misalignments).make();
}

}  // namespace cubefold::topk
