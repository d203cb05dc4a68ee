// The shape of the memory that some neighbouring units touch at once, for the cost models. Internal.
#pragma once

#include <cubefold/reduce/routines/dense/partition.h>

namespace cubefold::dense {

/// The positions that the units stand at: so many lines of outputs, and so many of the reduced extent.
struct Positions {
  double kept = 1, reduced = 1;
};

struct Footprint {
  double runs = 1;
  double bytes = 0;  ///< Of each run.

  /// About how many aligned blocks of that size it meets.
  double blocks(double size) const { return runs * std::max(1.0, bytes / size); }
};

/// Each unit touches `bytes` of the operand, and a run goes on over any gap of less than `block`.
Footprint footprint(const Problem& problem, const Partition& work, std::size_t operand, Positions at,
                    double bytes, double block);

}  // namespace cubefold::dense
