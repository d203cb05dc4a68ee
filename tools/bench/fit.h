// Fits the GPU cost model's weights to timings, and measures how well any weights choose.
#pragma once

#include "bench/timings.h"
#include "bench/weights.h"

#include <cstddef>

namespace cubefold::bench {

/// A request's regret is the time of the timed plan with the least estimate, over the best time.
struct Regret {
  std::size_t requests = 0;
  double mean = 1;  ///< Geometric.
  double percentile_95 = 1, worst = 1;
  /// The requests for which the weights prefer a plan that was not timed, so that their true regret is
  /// unknown.
  std::size_t untimed = 0;
};

Regret regret(const Timings& timings, Use use, const Weights& weights);

/// Searches from `start`, by the requests that are not held out. The result does not depend on the number of
/// cores. Throws Invalid if there is no request to fit.
Weights fit(const Timings& timings, const Weights& start = built_in_weights);

}  // namespace cubefold::bench
