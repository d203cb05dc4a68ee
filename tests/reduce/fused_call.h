// Runs fused functions on the test device, for comparing with formulas in plain C++.
#pragma once

#include <cubefold/reduce/reduce.h>

#include "reduce/by_hand.h"

namespace cubefold::test {

/// Numbers from -2 to 2 in steps that every float type but fp8 holds.
Data scattered(std::uint64_t seed);

struct FusedCall {
  /// Adds an input. Its data is by position in memory.
  FusedCall& with(const TensorSpec& spec, const Data& values);
  FusedCall& with(const TensorSpec& spec) { return with(spec, scattered(request.inputs.size())); }

  /// The values of each input, or of each output under a strategy, in row-major order.
  std::vector<Numbers> inputs() const;
  std::vector<Numbers> run(const std::string& strategy = "inferred") const;
  /// The same where the first output is the first input.
  Numbers run_in_place(const std::string& strategy) const;
  std::vector<std::string> routines() const;

  Request request;
  int misalignment = 0;  ///< Of the first input and the first output.
  std::vector<Data> data = {};
};

/// NaN and infinities must match. The tolerance is relative, and absolute below 1.
void check_close(const Numbers& given, const Numbers& due, double tolerance);

}  // namespace cubefold::test
