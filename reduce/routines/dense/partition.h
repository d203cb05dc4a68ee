// How a dense plan divides a problem's work, and whether it can. Internal.
#pragma once

#include <cubefold/reduce/routines/dense/plan.h>

namespace cubefold::dense {

struct Partition : Tiling {
  Partition(const Problem& problem, const Target& target, const DensePlan& plan);

  int resident = 1;                      ///< As Kernel::resident_cubes.
  std::int64_t band = 1, row_lines = 1;  ///< As in Blueprint::Bands.
  /// As in Blueprint. One stream is the usual order.
  struct Streams {
    int count = 1;
    bool of_tiles = false;
    std::int64_t length = 0;
  } streams;

  std::int64_t blocks = 1;  ///< Cubes that it takes to cover the outputs once.
  std::int64_t parts = 1;   ///< Cubes that share each block.
  std::int64_t tiles = 1;   ///< The most that one unit takes.

 private:
  std::int64_t divide_into_bands(const Problem& problem, const DensePlan& plan);
  void divide_into_parts(const Problem& problem, const Target& target, const DensePlan& plan);
  void divide_into_streams(const Problem& problem, const DensePlan& plan);
  const char* size_objection(const Problem& problem, const Target& target, const DensePlan& plan) const;
};

/// Whether long tiles of the operation are slow to compile.
inline bool is_heavy(const Problem& problem) { return problem.signature->effort().element > 40; }

/// The position among the kept dimensions of the one in which the first output's stride is least.
std::size_t outputs_innermost(const Problem& problem);

/// As in Family.
std::size_t workspace_limit(const Problem& problem);

}  // namespace cubefold::dense
