#include <cubefold/ir/fail.h>
#include <cubefold/reduce/problem/plain_request.h>
#include <cubefold/reduce/problem/problem.h>
#include <cubefold/reduce/problem/shapes.h>

namespace cubefold {
namespace {

bool is_complex(const TensorSpec& spec) { return spec.type.is_complex(); }

/// Either part of a complex tensor.
TensorSpec part_of(const TensorSpec& whole) {
  check_spec(whole);
  TensorSpec part{whole.type.part(), whole.shape, strides_of(whole)};
  for (std::size_t axis = 0; axis < part.shape.size(); ++axis)
    part.strides[axis] *= part.shape[axis] > 1 ? 2 : 0;
  return part;
}

}  // namespace

PlainRequest::PlainRequest(const Request& given) : request(given) {
  const Options& options = given.options;
  const bool reads_complex = std::ranges::any_of(given.inputs, is_complex);
  const std::optional<ComplexForm> form = reads_complex ? complex_form(given.operation) : std::nullopt;
  const bool asks_for_complex = std::ranges::any_of(given.outputs, is_complex) ||
                                (options.output_type && options.output_type->is_complex());
  if (form) {
    const auto reduced =
        std::span(given.inputs).first(std::min(given.operation.reduced_inputs(), given.inputs.size()));
    if (!std::ranges::all_of(reduced, is_complex))
      unsupported("some of its inputs are complex: make all that it reduces so");
    if (options.weights || options.initial || options.into_output)
      unsupported("complex elements take no weights and no initial value, and fold into no output");
    request.operation = form->operation;
  }
  if (reads_complex && (request.operation.is_fused() || request.operation.reduced_inputs() < 2))
    unsupported("it takes no complex elements, each of which is two inputs to an instruction");
  if (asks_for_complex &&
      (request.operation.is_fused() || request.operation.outputs() != 2 || (form && !form->gives_complex)))
    unsupported("its result for these inputs is real, and only a pair of results can be a complex output");
  if (options.accumulation_type) request.options.accumulation_type = options.accumulation_type->part();

  for (std::size_t i = 0; i < given.inputs.size(); ++i) parts.push_back({i});
  split_inputs();
  if (const auto length = request.operation.length()) add_axis_of_entries(*length);
  if (asks_for_complex || (form && form->gives_complex)) {
    split_outputs(given.inputs.size());
  } else {
    for (std::size_t i = 0; i < request.operation.outputs(); ++i) parts.push_back({given.inputs.size() + i});
  }
}

void PlainRequest::split_inputs() {
  for (std::ptrdiff_t i = 0; i < std::ssize(request.inputs); ++i) {
    if (!is_complex(request.inputs[i])) continue;
    const TensorSpec part = request.inputs[i] = part_of(request.inputs[i]);
    request.inputs.insert(request.inputs.begin() + i, part);
    parts.insert(parts.begin() + i + 1, {parts[i].tensor, part.type.bytes()});
  }
}

void PlainRequest::add_axis_of_entries(std::int64_t length) {
  Options& options = request.options;
  std::vector<TensorSpec>& inputs = request.inputs;
  const auto reduced = static_cast<std::ptrdiff_t>(request.operation.reduced_inputs());
  const std::size_t beside = request.operation.inputs() + (options.where ? 1 : 0);
  if (inputs.size() < beside) invalid("it takes {} input(s), and was given {}", beside, inputs.size());
  if (options.weights) unsupported("it gives vectors, and so takes no weights");
  std::ranges::for_each(inputs, check_spec);

  const bool takes_one = options.segments || options.keys || options.scan;
  const ReducedAxes axes(broadcast_shape(std::span(inputs).first(reduced)),
                         takes_one ? options.axes.value_or(Axes{0}) : options.axes, takes_one);
  options.axes.emplace();
  for (int axis = 0; axis < std::ssize(axes.is_reduced); ++axis) {
    if (axes.is_reduced[axis]) options.axes->push_back(axis);
  }
  for (TensorSpec& input : std::span(inputs).first(beside)) {
    input.strides = strides_of(input);
    input.shape.push_back(1);
    input.strides.push_back(0);
  }
  inputs.insert(inputs.begin() + reduced, {i32, {length}});
  parts.insert(parts.begin() + reduced, Part{});
  request.operation = derived(request.operation, "numbered", [&] {
    Graph graph = graph_of(request.operation);
    graph.length.reset();
    graph.numbering = reduced;
    return Operation(std::move(graph));
  });
}

void PlainRequest::split_outputs(std::size_t first) {
  std::optional<Type>& type = request.options.output_type;
  if (request.outputs.size() > 1)
    invalid("it has 1 result, and was given {} outputs", request.outputs.size());
  if ((type && !type->is_complex()) || !std::ranges::all_of(request.outputs, is_complex))
    invalid("its result is complex, so the output's type is c64 or c128");
  if (request.options.fill.value_or(0) != 0) unsupported("the fill of a complex result can only be 0");
  if (type) type = type->part();
  if (request.outputs.empty()) {
    TensorSpec whole = Problem(request).outputs()[0];
    whole.type = whole.type == f64 ? c128 : c64;
    request.outputs = {whole};
  }
  complex_outputs = request.outputs;
  const TensorSpec part = part_of(request.outputs[0]);
  request.outputs = {part, part};
  parts.insert(parts.end(), {{first}, {first, part.type.bytes()}});
}

}  // namespace cubefold
