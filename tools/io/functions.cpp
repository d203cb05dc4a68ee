#include "io/functions.h"

#include <cubefold/ir/fail.h>
#include <cubefold/reduce/problem/problem.h>

#include "io/text.h"

#include <algorithm>
#include <array>

namespace cubefold::io {
namespace {

bool is_loss(std::string_view name) { return lowercase(name) == "cross_entropy"; }

}  // namespace

bool is_function(std::string_view name) {
  constexpr std::array<std::string_view, 7> names{"softmax",    "log_softmax",   "rms_norm", "layer_norm",
                                                  "group_norm", "cross_entropy", "quantize"};
  return std::ranges::count(names, lowercase(name)) > 0;
}

OperationParameters with_inputs(std::string_view name, OperationParameters parameters, std::size_t inputs) {
  ops::NormInputs& has = parameters.inputs;
  const bool is_norm = is_function(name) && lowercase(name).ends_with("_norm");
  if (has.weight || has.bias || !(is_norm || is_loss(name))) return parameters;
  const std::size_t needed = find_operation(name, parameters).inputs();
  has.weight = inputs > needed;
  has.bias = is_norm && inputs > needed + 1;
  return parameters;
}

Axes function_axes(std::string_view name, std::size_t rank, const std::optional<Axes>& axes) {
  const bool has_channels = is_loss(name) || lowercase(name) == "group_norm";
  Axes found = axes.value_or(Axes{has_channels && rank > 1 ? 1 : -1});
  const int count = static_cast<int>(rank);
  for (int& axis : found) {
    if (axis < -count || axis >= count)
      invalid("{}: axis {} is out of range for a tensor of rank {}", name, axis, rank);
    if (axis < 0) axis += count;
  }
  std::ranges::sort(found);
  return found;
}

std::vector<TensorSpec> function_inputs(std::string_view name, const OperationParameters& parameters,
                                        const TensorSpec& x, const std::optional<Axes>& axes) {
  const Axes reduced = function_axes(name, x.shape.size(), axes);
  Extents row, rows;
  for (int axis = 0; axis < std::ssize(x.shape); ++axis)
    (std::ranges::count(reduced, axis) > 0 ? row : rows).push_back(x.shape[axis]);

  std::vector<TensorSpec> inputs{x};
  if (is_loss(name)) inputs.push_back({i64, rows});
  if (parameters.inputs.weight) inputs.push_back({x.type, row});
  if (parameters.inputs.bias) inputs.push_back({x.type, row});
  if (parameters.inputs.residual) inputs.push_back(x);
  if (!parameters.backward) return inputs;
  const TensorSpec loss{x.type, parameters.reduction == ops::LossReduction::None ? rows : Extents{}};
  inputs.insert(inputs.end(), parameters.inputs.residual ? 2 : 1, is_loss(name) ? loss : x);
  return inputs;
}

Request forward_request(std::string_view name, OperationParameters parameters, const Request& backward) {
  parameters.backward = false;
  Request forward{find_operation(name, parameters), backward.inputs, backward.options};
  forward.inputs.resize(forward.operation.inputs());
  return forward;
}

void add_saved_inputs(std::string_view name, const OperationParameters& parameters, Request& request) {
  if (!parameters.backward || !parameters.saves) return;
  const std::vector<TensorSpec> outputs = Problem(forward_request(name, parameters, request)).outputs();
  const auto count = static_cast<std::ptrdiff_t>(request.operation.inputs() - request.inputs.size());
  request.inputs.insert(request.inputs.end(), outputs.end() - count, outputs.end());
}

}  // namespace cubefold::io
