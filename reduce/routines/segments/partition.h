// How a segmented plan divides a problem's work, and whether it can. Internal.
#pragma once

#include <cubefold/reduce/routines/segments/plan.h>

namespace cubefold::segmented {

/// With parallel lines, a plane is one team and a segment its row. Perpendicular lines instead give each unit
/// results of its own.
struct Partition : Tiling {
  Partition(const Problem& problem, const Target& target, const TeamsPlan& plan);
  Partition(const Problem& problem, const Target& target, const WindowsPlan& plan);

  // As in Blueprint.
  std::int64_t blocks = 1, workers = 1;
  int merge_cube = 1, resident = 1;
  int cell = 0;

 private:
  Partition(const Problem& problem, const Target& target, TileSizes sizes);
  void divide(const Problem& problem, const Target& target, int cubes, int elements_in_flight);
};

/// The length of the path if the segments cover the axis once.
std::int64_t path_length(const Problem& problem);

/// As in Family.
std::size_t workspace_limit(const Problem& problem);

}  // namespace cubefold::segmented
