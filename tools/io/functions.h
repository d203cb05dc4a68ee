// The inputs of the built-in fused functions, which follow from the first.
#pragma once

#include <cubefold/reduce/operations.h>
#include <cubefold/reduce/reduce.h>

#include <optional>
#include <string_view>
#include <vector>

namespace cubefold::io {

/// Whether the name is that of a built-in fused function, such as softmax.
bool is_function(std::string_view name);

/// Unless the parameters ask for a weight or a bias, asks for those that bring the inputs to that number.
OperationParameters with_inputs(std::string_view name, OperationParameters parameters, std::size_t inputs);

/// The inputs of such a function, but for saved ones: x, then targets, weights, a residual and gradients that
/// fit it. Targets are i64, and the others have the type of x. Those of its shape have its strides too.
std::vector<TensorSpec> function_inputs(std::string_view name, const OperationParameters& parameters,
                                        const TensorSpec& x, const std::optional<Axes>& axes);

/// The call of the function whose derivative `backward` asks for, with the same first inputs and options.
Request forward_request(std::string_view name, OperationParameters parameters, const Request& backward);

/// Takes a request with the inputs that `function_inputs` lists. If it is for a derivative that takes saved
/// outputs, appends those as the function gives them.
void add_saved_inputs(std::string_view name, const OperationParameters& parameters, Request& request);

/// The axes that such a function runs over, counted from 0 and in order. Throws Invalid for one out of range.
Axes function_axes(std::string_view name, std::size_t rank, const std::optional<Axes>& axes);

}  // namespace cubefold::io
