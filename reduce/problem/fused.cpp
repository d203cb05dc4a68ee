// Validates and analyses a request for a fused function.
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/operation/formula.h>
#include <cubefold/reduce/problem/problem.h>
#include <cubefold/reduce/problem/shapes.h>

#include <fmt/ranges.h>

#include <numeric>

namespace cubefold {
namespace {

using Kind = Tape::Output::Kind;

/// Options::output_type is for the first output, and for those that the function gives no type.
Typing typing_of(const Request& request, const FuseShape& declared, bool wide) {
  const Options& options = request.options;
  Typing typing{{}, options.accumulation_type, {}, wide ? u64 : u32};
  for (const TensorSpec& input : request.inputs) typing.inputs.push_back(input.type);
  typing.spreads.resize(typing.inputs.size());
  for (std::size_t i = 0; i < declared.outputs.size(); ++i) {
    const bool has_own = declared.outputs[i].type || declared.outputs[i].is_saved;
    const std::optional<Type> type = i == 0 || !has_own ? options.output_type : std::nullopt;
    typing.outputs.push_back(output_type(request, i, type));
  }
  return typing;
}

/// Unless the caller names the axes, the first fold that does sets them.
Axes axes_of(const Request& request, const FuseShape& declared, const Tape& tape) {
  const auto named =
      std::ranges::find_if(tape.folds, [](const Tape::RowFold& fold) { return fold.axes.has_value(); });
  return request.options.axes.value_or(named == tape.folds.end() ? declared.axes : named->axes.value());
}

void check_folds_agree(const Tape& tape, const Extents& shape, const Axes& axes, const ReducedAxes& reduced) {
  for (const Tape::RowFold& fold : tape.folds) {
    if (!fold.axes || ReducedAxes(shape, fold.axes, false).is_reduced == reduced.is_reduced) continue;
    mistake(fold.where,
            fmt::format("this fold runs over the axes {}, and the function over {}: all folds of a fused "
                        "function run over the same axes",
                        *fold.axes, axes));
  }
}

/// Adds operands to a problem, and lines up their strides with the axes of the common shape.
class FusedLineUp {
 public:
  FusedLineUp(Problem& problem, const Request& request, const Axes& named)
      : problem_(problem),
        request_(request),
        declared_(graph_of(request.operation).fused->shape),
        named_(named),
        views_(request.inputs),
        axes(arranged()),
        shape(broadcast_shape(views_)),
        reduced(shape, axes, problem.segments.has_value()) {
    if (problem.segments) problem.segment_count = count_segments(*problem.segments, reduced.count, {});
    rows_ = reduced.spread(reduced.kept, problem.segments ? problem.segment_count : 1);
  }

  /// In a row of one element, the first input counts as varying, and so do floats that an output is like.
  std::vector<Spread> add_inputs() {
    std::vector<Spread> spreads;
    for (const TensorSpec& view : views_) {
      const std::size_t i = spreads.size();
      strides.push_back(broadcast_strides(view, shape, i));
      const auto is_like = [&](const FusedOutput& output) { return output.like == i && !output.is_summed; };
      bool varies = reduced.count == 1 && (i == 0 || (std::ranges::count(declared_.constants, i) == 0 &&
                                                      std::ranges::any_of(declared_.outputs, is_like)));
      for (std::size_t back = 1; back <= view.shape.size(); ++back)
        varies =
            varies || (reduced.is_reduced[shape.size() - back] && view.shape[view.shape.size() - back] != 1);
      spreads.push_back({varies, element_count(view.shape) == element_count(varies ? shape : rows_)});
      problem_.operands.push_back({varies ? Role::Elements : Role::Extras, request_.inputs[i]});
    }
    return spreads;
  }

  /// The varying input with the most to read.
  std::size_t lead() const {
    const auto bytes = [](const TensorOperand& x) { return x.is_reduced() ? distinct_bytes(x.spec) : -1; };
    return std::ranges::max_element(problem_.operands, {}, bytes) - problem_.operands.begin();
  }

  void add_output(std::size_t i, const Tape::Output& output) {
    const bool is_like = !output.operation && declared_.outputs[i].like;
    const std::size_t like = declared_.outputs[i].like.value_or(0);
    const Extents due =
        output.kind == Kind::Elements ? shape : (output.kind == Kind::Rows ? rows_ : Extents());
    TensorSpec spec{output.type, is_like ? request_.inputs[like].shape : due};
    if (!request_.outputs.empty()) {
      spec = request_.outputs[i];
    } else if (output.kind == Kind::Elements) {
      spec =
          laid_out_like(spec.type, spec.shape, is_like ? strides_of(request_.inputs[like]) : strides[lead()]);
    }
    check_spec(spec);
    if (overlaps_itself(spec)) invalid("output {} overlaps itself: give each element its own memory", i);

    TensorSpec view = is_like ? viewed_like(declared_, request_.inputs, named_, like, spec) : spec;
    if (!is_like && output.kind == Kind::Rows && !problem_.segments && spec.shape == reduced.kept)
      view = {spec.type, rows_, reduced.spread(strides_of(spec), 0)};
    if (is_like ? output.kind != Kind::Total && element_count(view.shape) != element_count(due)
                : view.shape != due)
      invalid("output {} has shape {}, where the result's is {}", i, shape_text(spec.shape), shape_text(due));

    constexpr std::array roles{Role::ElementsOut, Role::Results, Role::Totals};
    TensorOperand& operand =
        problem_.operands.emplace_back(TensorOperand{roles.at(static_cast<std::size_t>(output.kind)), spec});
    Extents& own =
        strides.emplace_back(broadcast_strides(view, output.kind == Kind::Rows ? rows_ : shape, i));
    if (output.kind == Kind::Rows && problem_.segments)
      operand.segment_stride = std::exchange(own[reduced.first()], 0);
  }

 private:
  Axes arranged() {
    Axes changed = named_;
    if (declared_.arrange) declared_.arrange(views_, changed);
    std::ranges::for_each(views_, check_spec);
    return changed;
  }

  Problem& problem_;
  const Request& request_;
  const FuseShape& declared_;
  Axes named_;
  std::vector<TensorSpec> views_;  // of the inputs
  Extents rows_;                   // the shape of an output that has a value for each row

 public:
  const Axes axes;
  const Extents shape;
  const ReducedAxes reduced;
  std::vector<Extents> strides;  ///< By operand.
};

}  // namespace

void Problem::analyse_fused(const Request& request, bool wide) {
  const FusedFunction& function = *graph_of(request.operation).fused;
  if (scan)
    unsupported("a fused function cannot be scanned: scan an instruction, with fused reads and writes");
  if (segments && segments->form != Segments::Form::Size)
    unsupported("a fused function takes segments of one size, and no offsets or bounds");
  // The function's own checks of its inputs say more than a trace that fails.
  std::optional<FusedLineUp> line_up;
  if (function.shape.arrange)
    line_up.emplace(*this, request, request.options.axes.value_or(function.shape.axes));
  Typing typing = typing_of(request, function.shape, false);
  if (!line_up) {
    // Any input may vary or not, for all that is known before the axes are.
    typing.spreads.assign(typing.spreads.size(), {.varies = false});
    line_up.emplace(*this, request, axes_of(request, function.shape, Tape(function, typing)));
  }
  const auto& [shape, reduced] = std::tie(line_up->shape, line_up->reduced);

  typing.spreads = line_up->add_inputs();
  if (wide || first_index + std::max(element_count(shape), element_count(reduced.kept)) >= narrow_limit / 2 ||
      std::ranges::any_of(request.inputs, needs_wide) || std::ranges::any_of(request.outputs, needs_wide))
    typing.index = u64;
  signature = signature_of(request.operation, typing);
  const Formula& formula = *signature->formula();
  check_folds_agree(formula.tape(), shape, line_up->axes, reduced);
  const std::vector<Tape::Output>& outputs = formula.tape().outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) line_up->add_output(i, outputs[i]);
  if (is_empty()) return;

  check_count(*signature, request.options, reduced.count);
  for (const Formula::Pass& pass : formula.passes())
    check_count(*pass.signature, request.options, reduced.count);
  if (with_role(Role::Totals).empty()) {
    allow_overwriting(line_up->strides, reduced.count);  // totals may read the inputs again
  } else if (segments) {
    unsupported("a fused function with segments has no outputs across rows");
  }
  is_batch_invariant = request.options.batch_invariant;
  reduces_last_axis = !shape.empty() && reduced.is_reduced.back();
  const std::size_t lead = is_batch_invariant ? with_role(Role::Elements)[0] : line_up->lead();
  layout = analyse(shape, reduced.is_reduced, line_up->strides,
                   {lead, signature->uses_index() || segments, is_batch_invariant});
  if (segments && layout.reduced[0].strides[layout.index()] < 0) reverse(layout.reduced[0], layout.origins);
  // A run is read well enough alone if it is a cache line, or whole sectors of a row that stays in registers.
  // A total would count a row once for each column.
  if (layout.count() <= 1 << 14 && layout.reduced[0].extent * element_bytes() % 32 == 0) return;
  std::vector<bool> is_per_row;
  for (const TensorOperand& x : operands)
    is_per_row.push_back(x.role == Role::Extras || x.role == Role::Results);
  if (std::ranges::all_of(formula.outputs(Kind::Total), [&](std::size_t i) { return outputs[i].varies; }))
    set_runs_side_by_side(layout, 127 / element_bytes(), is_per_row);
}

}  // namespace cubefold
