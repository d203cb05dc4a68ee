#include <cubefold/ir/fail.h>
#include <cubefold/reduce/problem/problem.h>
#include <cubefold/reduce/problem/shapes.h>

#include <algorithm>
#include <cmath>

namespace cubefold {
namespace {

Extents without_last(const Extents& extents) { return {extents.begin(), extents.end() - 1}; }

/// The shape that the reduced inputs broadcast to, without the words of states.
Extents common_shape(const Graph& graph, std::span<const TensorSpec> inputs) {
  if (graph.takes_states()) {
    if (inputs[0].type != i64 || inputs[0].shape.empty()) {
      invalid("states are i64 with a last axis of words, and the input is {} {}", inputs[0].type,
              shape_text(inputs[0].shape));
    }
    return without_last(inputs[0].shape);
  }
  return broadcast_shape(inputs.first(graph.elements));
}

Typing typing_of(const Request& request, const Graph& graph, bool wide) {
  const Options& options = request.options;
  Typing typing{{}, options.accumulation_type, {}, wide ? u64 : u32, options.convert_elements};
  for (const TensorSpec& input : std::span(request.inputs).first(request.operation.inputs()))
    typing.inputs.push_back(input.type);
  if (graph.gives_states) return typing;
  for (std::size_t i = 0; i < graph.output_count(); ++i) {
    const std::optional<Type> type =
        graph.traits.results[i] == Result::Index ? options.index_type : options.output_type;
    typing.outputs.push_back(output_type(request, i, type));
  }
  return typing;
}

void check_index_type(Type type, std::int64_t count, bool is_from_states) {
  if (!type.is_integer() || type.bytes() < 4) invalid("indices are i32, i64, u32 or u64, not {}", type);
  if (is_from_states && type.bytes() < 8)
    invalid("states may hold indices that do not fit {}: use i64", type);
  if (count > 0 && static_cast<std::uint64_t>(count - 1) > highest_bits(type)) {
    invalid("indices of {} elements do not fit {}: use i64", count, type);
  }
}

void check_tensors(const Request& request) {
  const Operation& operation = request.operation;
  const std::size_t inputs =
      operation.inputs() + (request.options.segments ? request.options.segments->inputs() : 0);
  if (request.inputs.size() != inputs)
    invalid("it takes {} input(s), and was given {}", inputs, request.inputs.size());
  if (!request.outputs.empty() && request.outputs.size() != operation.outputs()) {
    invalid("it has {} results, and was given {} outputs", operation.outputs(), request.outputs.size());
  }
  if (inputs + operation.outputs() > max_operands)
    invalid("a reduction has at most {} tensors", max_operands);
  std::ranges::for_each(request.inputs, check_spec);
  std::ranges::for_each(request.outputs, check_spec);
  if (request.options.first_index < 0 || request.options.first_index > max_elements) {
    invalid("first_index is {}: use 0 to 2^48", request.options.first_index);
  }
}

/// Adds operands to a problem, and lines up their strides with the axes of the common shape.
class LineUp {
 public:
  LineUp(Problem& problem, const Extents& shape, const ReducedAxes& axes)
      : problem_(problem), signature_(*problem.signature), shape_(shape), axes_(axes) {}

  void add_input(Role role, const TensorSpec& spec) {
    const std::size_t i = strides.size();
    if (role == Role::Bounds) {
      add({.role = role, .spec = spec, .segment_stride = spec.shape[0] > 1 ? strides_of(spec)[0] : 0},
          Extents(shape_.size(), 0));
    } else if (role == Role::Extras && !problem_.scan) {
      const bool keeps_axes = spec.shape.size() == shape_.size();
      add_beside_results({role, spec}, keeps_axes ? broadcast_strides(spec, results_shape(1), i)
                                                  : axes_.spread(broadcast_strides(spec, axes_.kept, i), 0));
    } else if (role == Role::StatesIn) {
      check_words(spec, "the input");
      add({role, spec, signature_.words(), strides_of(spec).back()}, without_last(strides_of(spec)));
    } else {
      add({Role::Elements, spec}, broadcast_strides(spec, shape_, i));
    }
  }

  TensorSpec default_output(Role role, Type type) const {
    if (problem_.scan && !entry_axis(role)) return laid_out_like(type, shape_, strides[0]);
    if (!entry_axis(role)) return {type, results_shape(signature_.entries())};
    TensorSpec spec{type, results_shape(1)};
    spec.shape.insert(spec.shape.begin() + *entry_axis(role), signature_.entries());
    return spec;
  }

  void add_output(Role role, const TensorSpec& spec, std::size_t i) {
    check_spec(spec);
    if (overlaps_itself(spec)) invalid("output {} overlaps itself: give each element its own memory", i);
    if (role == Role::StatesOut) check_words(spec, "the output");
    const std::int64_t entries = signature_.entries();
    const Extents due = default_output(role, spec.type).shape;
    Extents own = strides_of(spec);
    Extents dropped = axes_.kept;
    if (role == Role::StatesOut) dropped.push_back(entries);
    const bool may_drop = !keeps_axis() && (entry_axis(role) || entries == 1);
    if (spec.shape != due && !(may_drop && spec.shape == dropped))
      invalid("output {} has shape {}, where the result's is {}", i, shape_text(spec.shape), shape_text(due));

    std::int64_t entry_stride = 0;
    if (entry_axis(role)) {
      const auto axis = spec.shape == due ? own.begin() + *entry_axis(role) : own.end() - 1;
      entry_stride = *axis;
      own.erase(axis);
    } else if (entries > 1) {
      entry_stride = own[axes_.first()];
    }
    if (problem_.scan) {
      for (std::size_t axis = 0; axis < own.size(); ++axis) own[axis] *= shape_[axis] > 1 ? 1 : 0;
      return add({Role::ElementsOut, spec, entries, entries > 1 ? entry_stride : 0}, own);
    }
    add_beside_results({role, spec, entries, entries > 1 ? entry_stride : 0},
                       spec.shape == due ? own : axes_.spread(own, 0));
  }

  std::vector<Extents> strides;

 private:
  /// Whether there are several results along the reduced axis.
  bool keeps_axis() const { return problem_.segments || problem_.scan; }

  /// Top-k's entries take the reduced axis's place, unless it is kept. Then they, and the words of a state
  /// always, have an axis of their own.
  std::optional<std::ptrdiff_t> entry_axis(Role role) const {
    if (role == Role::StatesOut) return std::ssize(shape_);
    return keeps_axis() && signature_.traits().k ? std::optional(axes_.first() + 1) : std::nullopt;
  }

  Extents results_shape(std::int64_t entries) const {
    if (problem_.scan) return shape_;
    return axes_.spread(axes_.kept, problem_.segments ? problem_.segment_count : entries);
  }

  /// A tensor that has an element for each result, and so does not move along the reduced axes.
  void add_beside_results(TensorOperand operand, Extents along_axes) {
    if (problem_.segment_count > 1) operand.segment_stride = along_axes[axes_.first()];
    for (std::size_t axis = 0; axis < along_axes.size(); ++axis) {
      if (axes_.is_reduced[axis]) along_axes[axis] = 0;
    }
    add(std::move(operand), std::move(along_axes));
  }

  void add(TensorOperand operand, Extents along_axes) {
    problem_.operands.push_back(std::move(operand));
    strides.push_back(std::move(along_axes));
  }

  void check_words(const TensorSpec& spec, std::string_view which) const {
    if (spec.type == i64 && !spec.shape.empty() && spec.shape.back() == signature_.words()) return;
    invalid("its states are i64 with a last axis of {} words, and {} is {} {}", signature_.words(), which,
            spec.type, shape_text(spec.shape));
  }

  Problem& problem_;
  const Signature& signature_;
  const Extents& shape_;
  const ReducedAxes& axes_;
};

Role role_of_input(const Graph& graph, std::size_t i) {
  if (i < graph.reduced_inputs()) return graph.takes_states() ? Role::StatesIn : Role::Elements;
  return i < graph.reduced_inputs() + graph.extra_inputs() ? Role::Extras : Role::Bounds;
}

}  // namespace

std::int64_t distinct_bytes(const TensorSpec& spec) {
  return std::min(element_count(spec.shape), span_of(spec).size()) * spec.type.bytes();
}

Problem::Problem(const Request& request, bool wide)
    : first_index(request.options.first_index),
      segments(request.options.segments),
      scan(request.options.scan) {
  const Graph& graph = graph_of(request.operation);
  check_tensors(request);
  if (graph.fused) {
    analyse_fused(request, wide);
    return;
  }
  const Extents shape = common_shape(graph, request.inputs);
  const std::optional<std::int64_t> k = graph.traits.k;
  const bool keeps_axis = segments || scan;
  const ReducedAxes axes(shape, keeps_axis ? request.options.axes.value_or(Axes{0}) : request.options.axes,
                         k || keeps_axis);
  if (segments)
    segment_count = count_segments(*segments, axes.count, std::span(request.inputs).last(segments->inputs()));
  // A state is the same whatever the size of the chunk that it came from, so its indices are always wide.
  const bool is_chunk = graph.gives_states || graph.takes_states();
  if (scan && is_chunk) unsupported("a scan neither takes nor gives unfinished states");
  if (scan && segments && segments->form == Segments::Form::Bounds)
    invalid("a scan restarts at offsets or after a size, and takes no begins and ends");
  if (!is_chunk && !keeps_axis && k > axes.count)
    invalid("k is {}, and the axis has only {} elements", *k, axes.count);
  wide = wide || is_chunk ||
         first_index + std::max(element_count(shape), element_count(axes.kept)) >= narrow_limit ||
         (scan &&
          static_cast<double>(element_count(shape)) * static_cast<double>(k.value_or(1)) >= narrow_limit) ||
         (segments && (axes.count + 16 * segment_count >= narrow_limit ||
                       static_cast<double>(segment_count) *
                               static_cast<double>(element_count(axes.kept) * k.value_or(1)) >=
                           narrow_limit)) ||
         std::ranges::any_of(request.inputs, needs_wide) || std::ranges::any_of(request.outputs, needs_wide);
  signature = signature_of(request.operation, typing_of(request, graph, wide));
  if (!signature->has_state() && (is_chunk || (k != 0 && (keeps_axis || !graph.traits.ranks)))) {
    unsupported("k is {}: with segments, scans, states or other instructions, top-k takes k from 1 to {}", *k,
                max_state_k);
  }

  LineUp lined_up(*this, shape, axes);
  for (const TensorSpec& input : request.inputs)
    lined_up.add_input(role_of_input(graph, operands.size()), input);
  const Role role = graph.gives_states ? Role::StatesOut : Role::Results;
  for (std::size_t i = 0; i < graph.output_count(); ++i) {
    const Type type = signature->outputs()[i];
    if (role == Role::Results && graph.traits.results[i] == Result::Index)
      check_index_type(type, first_index + axes.count, graph.takes_states());
    lined_up.add_output(
        role, request.outputs.empty() ? lined_up.default_output(role, type) : request.outputs[i], i);
  }
  if (is_empty()) return;
  check_count(*signature, request.options, axes.count);

  const auto reduced = std::span(request.inputs).first(graph.reduced_inputs());
  is_batch_invariant = request.options.batch_invariant && signature->depends_on_order();
  reduces_last_axis = !shape.empty() && axes.is_reduced.back();
  const std::size_t lead =
      is_batch_invariant ? 0 : std::ranges::max_element(reduced, {}, distinct_bytes) - reduced.begin();
  layout = analyse(
      shape, axes.is_reduced, lined_up.strides,
      {lead, signature->uses_index() || keeps_axis, is_batch_invariant, graph.traits.ordered && !scan});
  if (scan) {
    if (segments && is_batch_invariant) unsupported("a scan that restarts cannot be batch-invariant");
    allow_overwriting(lined_up.strides, axes.count);
  } else if (!segments && !graph.traits.ranks) {
    set_broadcasts_aside(layout, first_output());
  } else if (layout.reduced[0].strides[layout.index()] < 0) {
    // Top-k's and the segments' routines go by position, so their axis stays as the caller gave it.
    reverse(layout.reduced[0], layout.origins);
  }
}

void Problem::allow_overwriting(std::span<const Extents> strides, std::int64_t count) {
  for (std::size_t output = first_output(); output < operands.size(); ++output) {
    if ((operands[output].role != Role::ElementsOut && count != 1) || operands[output].entries > 1) continue;
    for (std::size_t input = 0; input < first_output(); ++input) {
      if (operands[input].role != Role::Bounds && strides[input] == strides[output] &&
          type_of(input).bytes() == type_of(output).bytes())
        operands[input].overwritten_by |= 1U << output;
    }
  }
}

std::vector<std::size_t> Problem::with_role(Role role) const {
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].role == role) positions.push_back(i);
  }
  return positions;
}

std::vector<TensorSpec> Problem::outputs() const {
  std::vector<TensorSpec> specs;
  for (const TensorOperand& operand : std::span(operands).subspan(first_output()))
    specs.push_back(operand.spec);
  return specs;
}

std::int64_t Problem::input_bytes() const { return distinct_bytes(operands[layout.lead].spec); }

std::vector<Argument> scalar_arguments(const Problem& problem, std::span<const double> values) {
  const std::vector<Type>& types = problem.signature->graph().scalars;
  std::vector<double> usual;
  if (const auto& fused = problem.signature->graph().fused; fused && values.empty()) {
    for (const FusedScalar& scalar : fused->shape.scalars) {
      if (scalar.usual) usual.push_back(*scalar.usual);
    }
    if (usual.size() == types.size()) values = usual;
  }
  if (values.size() != types.size())
    invalid("it takes {} scalar(s), and was given {}", types.size(), values.size());
  std::vector<Argument> arguments;
  for (std::size_t i = 0; i < types.size(); ++i) {
    const std::uint64_t bits = encode(types[i], values[i]);
    if (!types[i].is_float() && decode(types[i], bits) != values[i])
      invalid("scalar {} is {}, which is not a value of {}", i, values[i], types[i]);
    if (!types[i].is_float() && std::abs(values[i]) >= 0x1p53)
      invalid("scalar {} is {}: from 2^53 on, a double may have rounded the integer", i, values[i]);
    arguments.push_back(Argument::scalar(bits));
  }
  return arguments;
}

}  // namespace cubefold
