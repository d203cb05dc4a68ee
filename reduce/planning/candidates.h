// The plans worth considering for a problem. Internal.
#pragma once

#include <cubefold/reduce/planning/schedule.h>

namespace cubefold {

/// Up to `most` plans that can serve, the cost model's best first. Never empty, and none merges by atomics.
std::vector<Plan> candidates(const Problem& problem, const DeviceInfo& device,
                             const Misalignments& misalignments, std::size_t most);

/// A small plan for each routine that can serve: each way of owning outputs, laying lines and merging.
std::vector<Plan> one_of_each_routine(const Problem& problem, const Target& target);

}  // namespace cubefold
