// One request's dense plans, as the GPU's cost model ranks them under any weights.
#pragma once

#include <cubefold/reduce/routines/dense/partition.h>

#include "bench/timings.h"
#include "bench/weights.h"

#include <string>
#include <vector>

namespace cubefold::bench {

class Ranking {
 public:
  /// Keeps a reference to the device.
  Ranking(const DeviceInfo& device, const TimedRequest& timed);
  Ranking(const Ranking&) = delete;
  Ranking& operator=(const Ranking&) = delete;

  /// The names of the plans that the search generates, best first, up to `slowest` times the best's estimate.
  std::vector<std::string> plans(const Weights& weights, double slowest) const;

  struct Outcome {
    double estimated, measured;  ///< In microseconds.
  };
  /// For each plan that was timed and that the search still generates.
  std::vector<Outcome> outcomes(const Weights& weights) const;

 private:
  struct Timed {
    dense::DensePlan plan;
    dense::Partition work;  // points into problem_
    double microseconds;
  };

  Problem problem_;
  Context context_;
  std::vector<dense::DensePlan> plans_;
  std::vector<Timed> timed_;
};

}  // namespace cubefold::bench
