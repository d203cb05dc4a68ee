// Says whether a plan's results are right.
#pragma once

#include "bench/cases.h"
#include "bench/inputs.h"
#include "io/outputs.h"

#include <functional>
#include <optional>
#include <string>

namespace cubefold::bench {

struct Judge {
  /// Describes the first wrong element, if there is one.
  std::function<std::optional<std::string>(const io::Outputs::Contents&)> mismatch;
  std::int64_t unchecked = 0;  ///< Elements of the outputs that may hold anything.
  bool is_sample = false;      ///< Whether it looks at only some of the results.
};

/// Holds results to the reference. That has no rule for a plug-in's operation, which is held to the CPU's
/// plainest plan. Where a dense case has more than `most_results`, about that many are held to it, evenly
/// spaced, with the first and the last among them. A scan's sample is of whole rows. A built-in fused
/// function is always held to a sample of its rows.
Judge make_judge(const Case& benchmark, const Inputs::Addresses& inputs,
                 const std::vector<TensorSpec>& outputs, std::int64_t most_results = max_elements);

}  // namespace cubefold::bench
