// How a plan divides a problem's work, and whether it can. Internal.
#pragma once

#include <cubefold/reduce/blocks/team.h>
#include <cubefold/reduce/planning/family.h>

namespace cubefold::dense {

/// Packed lines take short rows whole, and each length is a kernel of its own.
inline constexpr int short_row = 16;
inline constexpr int max_packed_width = 32;
/// Past a short row, that pays only for much data of a narrow type, which has no other quick way.
inline int usual_packed_width(const Problem& problem) {
  return problem.element_bytes() < 4 && !problem.is_small() ? max_packed_width : short_row;
}

/// The most runs of memory that a CPU's caches keep open.
inline constexpr int few_streams = 32;

struct Partition {
  Partition(const Problem& problem, const Target& target, const Plan& plan);

  /// Why the plan cannot serve, or null. If there is a reason, the rest means nothing.
  const char* objection = nullptr;

  Teams teams;
  int resident = 1;  ///< As Kernel::resident_cubes.
  int width = 1;     ///< The extent of the short rows that packed lines take whole, or 1.
  int piece = 1;     ///< Items of a parallel line that become one line of a tile.
  int lanes = 1;     ///< Of a line of a tile.
  int outputs_per_team = 1;
  int run = 1;  ///< As in Blueprint.
  /// Parallel lines do not divide the innermost of several reduced dimensions, and either stick out or stop
  /// short.
  bool sticks_out = false, stops_short = false;
  bool stays_in_run = false;             ///< As in Blueprint, where several dimensions are walked.
  std::int64_t band = 1, row_lines = 1;  ///< As in Blueprint::Bands.
  /// As in Blueprint. One stream is the usual order.
  struct Streams {
    int count = 1;
    bool of_tiles = false;
    std::int64_t length = 0;
  } streams;
  std::int64_t kept_lines = 1;
  std::int64_t reduced_lines = 1;
  std::int64_t blocks = 1;  ///< Cubes that it takes to cover the outputs once.
  std::int64_t parts = 1;   ///< Cubes that share each block.
  std::int64_t tiles = 1;   ///< The most that one unit takes.

 private:
  void fit_lines(const Problem& problem, const Target& target, const Plan& plan);
  std::int64_t fit_bands(const Problem& problem, const Plan& plan);
  void fit_split(const Problem& problem, const Target& target, const Plan& plan);
  void fit_streams(const Problem& problem, const Plan& plan);
  const char* size_objection(const Problem& problem, const Target& target, const Plan& plan) const;
};

/// The cubes to leave registers for, if a unit has so many bytes of loads and states at once. A launch that
/// is sized to be resident all at once takes twice as long if the compiler takes a register too many.
int resident_cubes(const Target& target, int cube, std::int64_t bytes);
/// The position among the kept dimensions of the one in which the first output's stride is least.
std::size_t outputs_innermost(const Problem& problem);
/// The dimension that lines run along, and the one that packed lines take whole.
const Dim& line_dim(const Layout& layout, Lines lines);
const Dim& other_dim(const Layout& layout, Lines lines);
/// The line that fills the target's widest load, or for packed rows, a whole number of them.
int full_line(const Problem& problem, const Target& target, Lines lines);

// As in Family.
std::size_t workspace_limit(const Problem& problem);
Schedule schedule(const Problem& problem, const DeviceInfo& device, const Plan& plan,
                  const Misalignments& misalignments);

}  // namespace cubefold::dense
