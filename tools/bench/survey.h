// Measures the timings that the GPU's cost model is fitted to.
#pragma once

#include "bench/random_cases.h"
#include "bench/timings.h"

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

namespace cubefold::bench {

struct Survey {
  RandomCases random{.count = 360, .least_bytes = 256'000, .most_bytes = 500'000'000};
  std::int64_t plans = 48;      ///< For each request, in the first round.
  std::int64_t seconds = 3600;  ///< After so long, the first round begins no further request.
  std::optional<std::string> cupti_library = {};
};

/// Times a spread of plans for the dense ones of the listed cases and for random requests, of which every
/// third is held out. Each later round refits the model, and times the plans that it then prefers. `keep` is
/// given the timings so far now and then, and all at the end. Throws if a plan fails.
void measure_timings(Device& device, std::span<const Case> listed, const Survey& survey,
                     const std::function<void(const Timings&)>& keep);

}  // namespace cubefold::bench
