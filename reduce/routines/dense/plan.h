// The dense routine's plan. kernel.h describes the routine. Internal.
#pragma once

#include <cubefold/reduce/planning/family.h>

#include <fmt/format.h>

namespace cubefold::dense {

/// How the states of cubes that share a row come together.
enum class Merge : std::uint8_t {
  None,      ///< No row is shared.
  Chained,   ///< In a second launch.
  LastCube,  ///< In the last cube to finish, which adds in the same order.
  Atomic,    ///< By atomic adds to the output, in any order.
};

/// Whether the rows of a run are folded as one line. A plane of one unit is a CPU's, where a whole line costs
/// as much as one of its lanes.
inline bool folds_rows_together(const Teams& teams, Lines lines, int run) {
  return teams.plane == 1 && lines == Lines::Parallel && run > 1 && is_power_of_two(run);
}

struct DensePlan {
  // As in TileSizes.
  Lines lines = Lines::Parallel;
  int team = 1, cube = 1, line = 1, loads = 1;
  /// So many places in memory take turns: rows of transposed outputs in a band, or else a CPU's streams.
  int interleave = 1;
  int run = 1;  ///< The rows that a team takes side by side.
  Merge merge = Merge::None;
  int cubes = 0;            ///< Rows are split until the launch has up to this many cubes.
  bool is_general = false;  ///< As in TileSizes.

  TileSizes sizes() const { return {lines, team, cube, line, loads, Reach::Row, is_general}; }

  // As in Plan.
  std::string name(const Target& target) const;
  Schedule schedule(const Context& context) const;
  std::string order(const Context& context) const;

  friend auto operator<=>(const DensePlan&, const DensePlan&) = default;
};

/// Stands for the best plan, with its rows shared among so many cubes that add atomically.
struct OneShotPlan {
  int cubes = 1;
  bool may_chain = false;  ///< Where they cannot, a second launch merges their states.

  std::string name(const Target& /*target*/) const {
    return fmt::format("one-shot{}:{}", may_chain ? "-or-chained" : "", cubes);
  }
  Schedule schedule(const Context& context) const;
};

const char* objection_to(const DensePlan& plan, const Problem& problem, const Target& target);
const char* objection_to(const OneShotPlan& plan, const Problem& problem, const Target& target);

extern const Family family;

}  // namespace cubefold::dense
