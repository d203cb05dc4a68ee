// The plan of the routine for fused functions, and how it divides the work. kernel.h describes the routine.
// Internal.
#pragma once

#include <cubefold/reduce/blocks/tiling.h>
#include <cubefold/reduce/operation/formula.h>
#include <cubefold/reduce/planning/family.h>

namespace cubefold::fused {

struct FusedPlan {
  // As in TileSizes.
  Lines lines = Lines::Parallel;
  int team = 1, cube = 1, line = 1, loads = 1;
  /// If not 0, cubes share each row, and a unit takes so many tiles of its cube's part.
  int part_tiles = 0;
  /// If not 0, one launch does all stages, each so many kilobytes of input behind the one before.
  int lag = 0;
  /// If not 0, so many cubes take the rows in turn, and sum the columns of the totals on their way.
  int cubes = 0;

  // As in Plan.
  std::string name(const Target& target) const;
  Schedule schedule(const Context& context) const;
  std::string order(const Context& context) const;
};

const char* objection_to(const FusedPlan& plan, const Problem& problem, const Target& target);

/// The elements of a row, or of a whole segment.
inline std::int64_t row_length(const Problem& problem) {
  return problem.segments ? std::min(problem.segments->size, problem.layout.count()) : problem.layout.count();
}

/// With each segment as a row.
inline std::int64_t row_count(const Problem& problem) {
  return problem.layout.outputs() * std::max<std::int64_t>(problem.segment_count, 1);
}

/// The inputs that vary along rows, and that rows do not share.
std::int64_t streamed_inputs(const Problem& problem);
/// The inputs that vary along rows and along lines, with weights among them.
std::int64_t inputs_in_lines(const Problem& problem, Lines lines);
/// The positions among the outputs of the totals that have a term for each element.
std::vector<std::size_t> totals_of_elements(const Problem& problem);
/// Whether those are plain sums down the columns that the rows make.
bool sums_columns(const Problem& problem);

/// Whether they are plain sums along the first so many reduced dimensions, at least.
bool sums_along(const Problem& problem, std::size_t dims);
/// Whether a unit that holds so many elements of each input, and their sums, needs over 128 registers.
bool is_crowded(const Problem& problem, int elements);

/// Rows are cut into no more parts than this, since each part merges the states of all.
inline constexpr std::int64_t max_parts = 512;

/// For a problem that has some rows.
struct Partition : Tiling {
  Partition(const Problem& problem, const Target& target, const FusedPlan& plan);

  std::int64_t rows = 1;       ///< Lines of rows, with each segment as a row.
  std::int64_t row_lines = 1;  ///< The most in one.
  std::int64_t blocks = 1;     ///< A block is the rows of one cube.
  std::int64_t parts = 1;      ///< Cubes that share each block.
  std::int64_t tiles = 1;      ///< The most that one unit takes of a row.
  std::int64_t span = 1;       ///< The most lines in a part.
  std::int64_t cubes = 0;      ///< As in the plan, but no more than have rows and room.
  bool is_split = false;       ///< Cubes pass states to one another.
  bool sums_parts = false;     ///< All of a part's terms of each total go to one sum, which its team makes.
  int resident = 1;            ///< As Kernel::resident_cubes.

 private:
  const char* size_objection(const Problem& problem, const Target& target, const FusedPlan& plan) const;
};

/// As in Family.
std::size_t workspace_limit(const Problem& problem);

extern const Family family;

}  // namespace cubefold::fused
