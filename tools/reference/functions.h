// What the built-in fused functions and their derivatives may give, by plain loops in double precision.
#pragma once

#include <cubefold/reduce/operations.h>

#include "reference/allowed.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cubefold::reference {

/// A call of a function with its usual scalars, on finite data in host memory.
struct FunctionCall {
  std::string name;
  OperationParameters parameters;          ///< cross_entropy has no weight, and a loss for each row.
  std::vector<Tensor> inputs;              ///< A weight or a bias has the extents of the axes.
  Axes axes;                               ///< Counted from 0, and in order.
  std::optional<std::int64_t> block = {};  ///< Of quantize. It divides the extent of the one axis.
  std::vector<TensorSpec> outputs = {};
};

struct ExpectedElement {
  std::size_t output;
  std::int64_t offset;  ///< In elements.
  Allowed allowed;
};

/// Whole rows with about that many elements in all, and the gradients of a weight and a bias for as many
/// columns. Both are evenly spaced, with the first and the last among them.
std::vector<ExpectedElement> expected_sample(const FunctionCall& call, std::int64_t elements);

}  // namespace cubefold::reference
