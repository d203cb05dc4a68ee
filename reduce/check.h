// Tests that an operation keeps the promises that routines rely on. It needs no GPU, and always draws the
// same data.
//
//   const CheckReport report = check(make_operation<SumOfSquares>(), {f32});
//   if (!report.ok()) std::cerr << report.failure;
#pragma once

#include <cubefold/reduce/operation.h>

#include <string>
#include <vector>

namespace cubefold {

struct CheckReport {
  /// In order, as far as the first failure: identity, commutativity unless it is ordered, associativity,
  /// append, the tile hook, the routines, and long inputs.
  std::vector<std::string> passed;
  /// The property that fails and a small counterexample, in several lines.
  std::string failure;

  bool ok() const { return failure.empty(); }
};

struct CheckOptions {
  /// Leaves infinities and NaN out of the data, for an operation that is not meant for them.
  bool finite = false;
};

/// Takes the element type of each input. Throws Invalid if the operation cannot be traced for them.
CheckReport check(const Operation& operation, const std::vector<Type>& inputs,
                  const CheckOptions& options = {});

}  // namespace cubefold
