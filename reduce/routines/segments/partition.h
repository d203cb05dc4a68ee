// How a segmented plan divides a problem's work, and whether it can. Internal.
#pragma once

#include <cubefold/reduce/planning/family.h>
#include <cubefold/reduce/routines/dense/partition.h>

namespace cubefold::segmented {

struct Partition {
  Partition(const Problem& problem, const Target& target, const Plan& plan);

  /// Why the plan cannot serve, or null. If there is a reason, the rest means nothing.
  const char* objection = nullptr;

  /// The dense plan by which a plane would read a row.
  Plan reading;
  dense::Partition rows;
  std::int64_t blocks = 1;
  std::int64_t workers = 1;
  int merge_cube = 1;
  int cell = 1, resident = 1;  ///< As in Blueprint.
};

/// The length of the path if the segments cover the axis once.
std::int64_t path_length(const Problem& problem);

// As in Family.
std::size_t workspace_limit(const Problem& problem);
Schedule schedule(const Problem& problem, const DeviceInfo& device, const Plan& plan,
                  const Misalignments& misalignments);

}  // namespace cubefold::segmented
