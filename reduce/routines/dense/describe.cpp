#include <cubefold/reduce/blocks/read_policy.h>
#include <cubefold/reduce/blocks/walk.h>
#include <cubefold/reduce/routines/dense/describe.h>

#include <algorithm>

namespace cubefold::dense {
namespace {

class Describer {
 public:
  Describer(ParameterList& list, const Problem& problem, const Target& target, const Plan& plan,
            const Partition& work, const Misalignments& misalignments)
      : list_(list),
        problem_(problem),
        layout_(problem.layout),
        target_(target),
        plan_(plan),
        work_(work),
        misalignments_(misalignments),
        parallel_(is_parallel(plan.lines)),
        policy_(problem, target, plan, work, misalignments),
        lines_(policy_.lines) {}

  Blueprint make() {
    b_.lines = plan_.lines;
    b_.line = plan_.line;
    b_.width = work_.width;
    b_.piece = work_.piece;
    b_.teams = work_.teams;
    b_.resident = work_.resident;
    b_.run = work_.run;
    b_.loads = plan_.loads;
    // A head may leave no whole line.
    b_.depth = walk_depth(policy_.peels && work_.reduced_lines < 2 ? 0 : work_.tiles);
    b_.ordered = problem_.segments || layout_.is_ordered();
    b_.reads = problem_.reads;
    b_.inputs = problem_.inputs;
    b_.lead = layout_.lead;
    b_.reuse = reads_once() ? Reuse::Streaming : Reuse::Normal;
    for (std::size_t i = 0; i < problem_.operands.size(); ++i) {
      const DeclaredOperand declared = declare_operand(list_, problem_, i);
      b_.operands.push_back(
          {declared.memory,
           declared.origin,
           {},
           list_.special(operand_name(problem_, i) + "_entry_stride", problem_.entry_strides[i])});
    }
    b_.kept = declare_grid(list_, problem_, layout_.kept, lines_);
    b_.reduced = declare_grid(list_, problem_, layout_.reduced, lines_);
    b_.kept_lines = list_.number("kept_lines", work_.kept_lines);
    b_.reduced_lines = list_.number("reduced_lines", work_.reduced_lines);
    b_.count = list_.number("count", layout_.count());
    describe_broadcasts();
    describe_states();
    if (work_.band > 1) {
      const Divisor height = list_.divisor("band_height", work_.band);
      const Divisor row_lines = list_.divisor("row_lines", work_.row_lines);
      b_.bands = {height, row_lines, list_.number("rows", work_.kept_lines / work_.row_lines)};
    }
    describe_ends();
    describe_patches();
    describe_streams();
    if (work_.streams.count == 1) describe_prefetching();
    return std::move(b_);
  }

 private:
  /// Whether one instruction of a plane uses up the cache lines that it touches, and no other needs them.
  bool reads_once() const {
    const int neighbours = parallel_ ? plan_.team : work_.teams.count();
    const std::int64_t elements = problem_.input_bytes() / problem_.element_bytes();
    return target_.is_gpu() && lines_.whole == nullptr && problem_.reads == 1 && !problem_.segments &&
           plan_.line * problem_.element_bytes() * neighbours >= 128 &&
           elements >= layout_.count() * layout_.outputs();
  }

  void describe_broadcasts() {
    b_.repeats = list_.special("repeats", layout_.repeats, 1);
    b_.copies = list_.special("copies", layout_.copies.extent, 1);
    for (std::size_t i = 0; i < problem_.operands.size() && layout_.copies.extent > 1; ++i)
      b_.copy_strides.push_back(
          list_.special(operand_name(problem_, i) + "_copy_stride", layout_.copies.strides[i]));
  }

  void describe_states() {
    const Signature& signature = *problem_.signature;
    if (signature.definition().gives_states)
      b_.first_index = list_.special("first_index", problem_.first_index);
    if (!signature.definition().takes_states()) return;
    b_.foreign_states = list_.error("foreign", signature.name(),
                                    "these states were made by another operation, or with other parameters "
                                    "or types: give every step the same");
    b_.overlapping_states = list_.error("overlap", signature.name(),
                                        "the indices of these states' chunks overlap: give each chunk the "
                                        "first_index that it has in the whole");
  }

  /// What lines leave over, or stick out of.
  void describe_ends() {
    b_.ragged = policy_.ragged;
    b_.peels = policy_.peels;
    b_.has_edges = policy_.has_edges;
    if (b_.peels)
      b_.misalignment =
          list_.number("misalignment", memory_misalignment(problem_, misalignments_, layout_.lead));
    if (b_.ragged) b_.ragged_extent = list_.number("ragged_extent", lines_.along->extent);
    if (work_.stops_short) {
      const std::int64_t runs = layout_.count() / lines_.along->extent;
      b_.runs = list_.number("runs", runs);
      b_.runs_depth = walk_depth(ceil_div(runs, plan_.team * work_.parts));
    }
    // A hook's lines are valid as a whole, and their indices evenly spaced.
    b_.uses_hook =
        b_.ordered && !(parallel_ && b_.ragged &&
                        ((work_.sticks_out && work_.piece > 1) || problem_.signature->uses_index()));
    b_.stays_in_run = work_.stays_in_run;
    b_.all_whole = !problem_.is_small() && !b_.peels && !problem_.segments && work_.reduced_lines > 0 &&
                   work_.reduced_lines % (std::int64_t{plan_.team} * plan_.loads) == 0;
  }

  void describe_patches() {
    const std::vector<Number>& item_strides = (parallel_ ? b_.reduced : b_.kept).axes[0].strides;
    const auto lane_stride = [&](std::size_t i) {
      return lines_.whole != nullptr ? declare_stride(list_, problem_, *lines_.whole, i, "lane", lines_)
                                     : Number{};
    };
    for (std::size_t i = 0; i < b_.operands.size(); ++i) {
      Patch& patch = b_.operands[i].patch;
      if (i < problem_.reads) {
        patch = {plan_.line, work_.width, item_strides[i], lane_stride(i)};
      } else {
        patch = {work_.outputs_per_team, 1, parallel_ ? lane_stride(i) : item_strides[i], {}};
      }
      if (patch.items * patch.width > 1) patch.alignment = policy_.alignment(i);
      if (i < problem_.reads)
        b_.operands[i].cover = declare_cover(list_, problem_, misalignments_, i, policy_.cover(i));
    }
    b_.index_origin = list_.special("index_origin", problem_.first_index + layout_.origins[layout_.index()]);
    if (!b_.ordered)
      b_.index_lane_stride = parallel_ ? item_strides[layout_.index()] : lane_stride(layout_.index());
  }

  void describe_streams() {
    if (work_.streams.count == 1) return;
    const Blueprint::Streams streams{work_.streams.count,
                                     list_.number("stream_length", work_.streams.length)};
    (work_.streams.of_tiles ? b_.tile_streams : b_.cube_streams) = streams;
  }

  void describe_prefetching() {
    const auto [lines, elements] = policy_.ahead();
    if (lines == 0 && elements == 0) return;
    b_.lines_ahead = Number::known(lines);
    b_.elements_ahead = list_.special("elements_ahead", elements);
    for (std::size_t i = 0; i < problem_.reads; ++i) b_.operands[i].is_prefetched = policy_.is_dense(i);
  }

  ParameterList& list_;
  const Problem& problem_;
  const Layout& layout_;
  const Target& target_;
  const Plan& plan_;
  const Partition& work_;
  const Misalignments& misalignments_;
  bool parallel_;
  ReadPolicy policy_;
  LineShape lines_;
  Blueprint b_;
};

}  // namespace

Blueprint describe(ParameterList& list, const Problem& problem, const Target& target, const Plan& plan,
                   const Partition& work, const Misalignments& misalignments) {
  return Describer(list, problem, target, plan, work, misalignments).make();
}

}  // namespace cubefold::dense
