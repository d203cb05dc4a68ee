// A family of routines, as planning sees it. Each has a folder, and a line in families.cpp. Internal.
#pragma once

#include <cubefold/reduce/planning/schedule.h>

namespace cubefold {

struct Estimate {
  double microseconds;
  Plan plan;

  friend auto operator<=>(const Estimate&, const Estimate&) = default;
};

/// The functions after `suits` are called only for problems that it suits.
struct Family {
  bool (*suits)(const Problem& problem);
  /// Why one of its plans cannot serve, or null.
  const char* (*objection)(const Problem& problem, const Target& target, const Plan& plan);
  Schedule (*schedule)(const Problem& problem, const DeviceInfo& device, const Plan& plan,
                       const Misalignments& misalignments);
  /// Enough for each of its plans that can serve.
  std::size_t (*workspace_limit)(const Problem& problem);
  /// The plans worth considering, which all can serve.
  std::vector<Estimate> (*estimates)(const Problem& problem, const DeviceInfo& device,
                                     const Misalignments& misalignments);
  std::vector<Plan> (*one_of_each_routine)(const Problem& problem, const Target& target);
};

/// For a family whose Partition, which divides the work, also finds out whether it can be divided so.
template <class Partition>
const char* objection_of(const Problem& problem, const Target& target, const Plan& plan) {
  return Partition(problem, target, plan).objection;
}

// Each is in its folder's candidates.cpp.
namespace dense {
extern const Family family;
}
namespace topk {
extern const Family family;
}
namespace segmented {
extern const Family family;
}

}  // namespace cubefold
