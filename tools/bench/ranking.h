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

  /// The names of the usual plans, and then of the others that the search generates. Each lot is best first,
  /// up to `slowest` times its best's estimate.
  std::vector<std::string> plans(const Weights& weights, double slowest) const;

  struct Outcome {
    double estimated, measured;  ///< In microseconds.
    bool is_usual;               ///< It is among those that a plan is inferred from.
  };
  /// For each plan that was timed and that the search still generates, the usual ones first.
  std::vector<Outcome> outcomes(const Weights& weights) const;

 private:
  struct Timed {
    dense::DensePlan plan;
    dense::Partition work;  // points into problem_
    double microseconds;
    bool is_usual;
  };

  Problem problem_;
  Context context_;
  std::vector<dense::DensePlan> usual_, others_;
  std::vector<Timed> timed_;
};

}  // namespace cubefold::bench
