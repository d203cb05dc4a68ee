#include "request.h"

#include <cubefold/ir/fail.h>

#include <algorithm>

namespace cubefold::python {
namespace {

int parse_axis(nb::handle axis) {
  const Py_ssize_t number = PyNumber_AsSsize_t(axis.ptr(), nullptr);
  if (number == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  if (!std::in_range<int>(number)) invalid("axis {} is out of range", nb::repr(axis).c_str());
  return static_cast<int>(number);
}

/// As in NumPy's cumulative_sum, a 0-d array is scanned as one element, and only one axis goes without
/// saying.
void settle_scanned_axis(Request& request) {
  std::size_t rank = 0;
  for (const TensorSpec& input : request.inputs) rank = std::max(rank, input.shape.size());
  if (rank > 1 && !request.options.axes)
    invalid("{}: the array has {} axes, so give the axis to scan", request.operation.name(), rank);
  if (rank > 0) return;
  request.inputs[0] = {request.inputs[0].type, {1}};
  for (TensorSpec& output : request.outputs) {
    if (output.shape.empty()) output = {output.type, {1}};
  }
}

/// The shape of a result, without the reduced axes that the library keeps.
Extents without_reduced(const Extents& shape, const Request& request) {
  const bool has_last_axis = request.operation.gives_states() || request.operation.length();
  const int rank = static_cast<int>(shape.size()) - (has_last_axis ? 1 : 0);
  const std::optional<Axes> axes =
      request.operation.traits().k ? request.options.axes.value_or(Axes{-1}) : request.options.axes;
  Extents kept;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const auto is_it = [&](int named) { return named == axis || named == axis - rank; };
    if (axis == rank || (axes && std::ranges::none_of(*axes, is_it))) kept.push_back(shape[axis]);
  }
  return kept;
}

}  // namespace

Options options_of(const Call& call) {
  Options options;
  if (nb::isinstance<nb::tuple>(call.axis) || nb::isinstance<nb::list>(call.axis)) {
    options.axes.emplace();
    for (const nb::handle axis : call.axis) options.axes->push_back(parse_axis(axis));
  } else if (!call.axis.is_none()) {
    options.axes = Axes{parse_axis(call.axis)};
  }
  if (!call.dtype.is_none()) options.output_type = parse_dtype(call.dtype);
  options.convert_elements = options.output_type.has_value();
  if (!call.index_dtype.is_none()) options.index_type = parse_dtype(call.index_dtype);
  if (!call.strategy.is_none()) options.strategy = nb::str(call.strategy).c_str();
  options.batch_invariant = call.batch_invariant;
  options.first_index = call.first_index;
  options.segments = call.segments;
  options.scan = call.scan;
  options.keys = call.keys;
  options.gather = call.gather;
  options.weights = call.weights;
  options.fill = call.fill;
  options.into_output = call.into_output;
  options.allow_atomics = call.allow_atomics;
  options.where = call.where;
  options.initial = call.initial;
  options.scalars.assign(call.scalars.begin(), call.scalars.end());
  return options;
}

Operation operation_of(const Call& call) {
  Operation whole = find_operation(call.name, call.parameters);
  if (call.step == Step::Whole) return whole;
  if (call.step == Step::ToStates) return to_states(whole);
  if (call.elements.is_none())
    invalid("{}: states need the dtype of the elements that they were made from", call.name);
  return (call.step == Step::MergeStates ? merge_states : finish_states)(whole, {parse_dtype(call.elements)});
}

Request request_of(const Call& call, std::vector<TensorSpec> inputs, std::vector<TensorSpec> outputs) {
  if (inputs.empty()) invalid("{}: give it from 1 to {} arrays", call.name, max_operands);
  if (call.into_output && outputs.empty()) invalid("{}: accumulate needs an out to fold into", call.name);
  Request request{operation_of(call), std::move(inputs), options_of(call), std::move(outputs)};
  Options& options = request.options;
  if (request.operation.is_fused()) {
    options.convert_elements = false;
  } else if (std::ranges::count(request.operation.traits().results, Result::Value) == 0 &&
             options.output_type) {
    options.index_type = std::exchange(options.output_type, std::nullopt);
  }
  if (options.scan) settle_scanned_axis(request);
  if (options.keys && call.counts_groups) options.keys->size = element_count(request.inputs.back().shape) - 1;
  return request;
}

std::vector<TensorSpec> result_specs(const Call& call, const Request& request,
                                     std::vector<TensorSpec> outputs) {
  if (call.include_initial) return {with_initial(request, outputs[0])};
  const Operation& operation = request.operation;
  const bool has_entries = call.segments || call.keys || (operation.traits().k && !operation.gives_states());
  if (call.keepdims || call.scan || has_entries || operation.is_fused()) return outputs;
  for (TensorSpec& spec : outputs) spec.shape = without_reduced(spec.shape, request);
  return outputs;
}

bool is_binding(Type type, const Call& call, const Request& request) {
  const Type elements = call.elements.is_none() ? request.inputs[0].type : parse_dtype(call.elements);
  return request.operation.gives_states() || type == elements || type == request.options.output_type ||
         type == request.options.index_type;
}

}  // namespace cubefold::python
