// Brings together the states of lanes, of the units that share an output, and of cubes. Internal.
#pragma once

#include <cubefold/reduce/blocks/state_array.h>
#include <cubefold/reduce/operation/signature.h>

#include <compare>

namespace cubefold {

/// Combines the two halves of each line until `lanes` are left.
State fold_lanes(const Signature& signature, const State& state, int lanes);

/// Gives a lane for each of some lines, a power of two of them, with full lines at every step.
State fold_rows(const Signature& signature, const std::vector<State>& rows);

/// The state of the unit at `source` in the plane.
State shuffle(const State& state, const Value& source);

/// How a cube's units form teams, each of which works on the same outputs. All sizes are powers of two.
struct Teams {
  int size = 1;
  int cube = 1;
  int plane = 1;
  /// A team's members are neighbours, and it is at most a plane or the whole cube. Otherwise neighbouring
  /// units belong to different teams. Either way it is neighbours that read neighbouring memory.
  bool adjacent = true;

  int count() const { return cube / size; }
  // For the unit of the kernel being traced.
  Value number() const;  ///< Its team's, in the cube.
  Value member() const;  ///< Its own, in the team.

  /// How many states merging them keeps in shared memory.
  int shared_states() const;

  friend auto operator<=>(const Teams&, const Teams&) = default;
};

/// A unit's place among the teams of the kernel being traced.
class Team {
 public:
  /// For states of `lanes` lanes.
  Team(const Signature& signature, const Teams& teams, int lanes);

  Value number() const { return teams_.number(); }
  Value member() const { return teams_.member(); }

  // Every unit of the cube calls these, or of the plane if a team is at most a plane of neighbours. A cube
  // barrier must come between two calls of a larger team. The order of combining is fixed, and so are the
  // bits.

  /// Member 0 gets its team's state.
  State reduce(const State& state) const;
  /// Every member does.
  State all_reduce(const State& state) const;
  /// Each of a team of neighbours gets its own state appended to those of the members before it, or of only
  /// the nearest `reach` of them.
  State scan(const State& state, const Value& reach = {}) const;

 private:
  State shuffle_down(const State& state, int from, int to) const;
  State merge_planes(const State& state) const;
  State merge_interleaved(const State& state) const;

  const Signature& signature_;
  Teams teams_;
  int lanes_;
  StateArray shared_;
};

/// Counts this cube as finished, and tells all its units whether it is the last of `cubes`. The last sees all
/// that the others stored before, and sets the counter back to 0.
Value is_last_cube(const Buffer& counters, const Value& counter, const Value& cubes);

}  // namespace cubefold
