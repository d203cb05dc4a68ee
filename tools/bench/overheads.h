// What a call costs besides its kernels: compiling, loading from disk, tuning, and the host's share of a warm
// call.
#pragma once

#include "bench/cases.h"

#include <functional>
#include <span>

namespace cubefold::bench {

/// Prints each case's times and their medians. It changes the environment, so that no cache of the user's or
/// the driver's takes part, and only then calls `open`.
void run_overheads(const std::function<Device&()>& open, std::span<const Case> cases, bool json);

/// Likewise prints what each case's first call takes beyond its work, with the median and the worst.
void run_first_calls(const std::function<Device&()>& open, std::span<const Case> cases,
                     const std::string& strategy, bool json);

}  // namespace cubefold::bench
