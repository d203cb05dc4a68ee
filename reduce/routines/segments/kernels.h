// The kernels of segmented reductions, and what they are compiled for. Internal.
//
// This is a merge-path reduction. Laid end to end, with a fixed overhead before each, the segments make a
// path. Each worker, a plane, takes an equal stretch of it, however long or short the segments there are, and
// finds them by search. It finishes those that lie within its stretch. For its first and last it stores
// unfinished states, which a second launch merges in order, so the bits are the same every run.
#pragma once

#include <cubefold/reduce/blocks/bounds.h>
#include <cubefold/reduce/blocks/io.h>
#include <cubefold/reduce/segments.h>

namespace cubefold::segmented {

/// A segment costs as much as this many elements, even if it is empty.
inline constexpr int overhead = 8;
/// Begins and ends say nothing of the path, so it is measured first, and noted for every so many segments.
inline constexpr int milestone_gap = 128;

/// Long runs of cells have a gap between them in shared memory, so that the units' wide accesses meet in no
/// bank.
constexpr int run_spacing(int run) { return run > 4 ? run + 4 : run; }

struct Blueprint {
  Io::Blueprint io;
  Bounds::Blueprint bounds;
  int cube = 1, resident = 1, plane = 1;
  int loads = 1, depth = 1;  ///< As in Share, for a plane that reads a long segment.
  int merge_cube = 1,
      merge_depth = 1;  ///< Of the second launch, and of its walk over a segment's stored states.

  /// With parallel lines, a segment of at most `tiny` elements gets a unit, and a middling one a small team.
  int tiny = 0, team = 1;
  /// If given, a Window does the work instead.
  struct Windows {
    int cell, run;  ///< The elements in a cell, and the cells for each unit.
    int batches;    ///< The segments that a unit can have in one window.

    friend auto operator<=>(const Windows&, const Windows&) = default;
  };
  std::optional<Windows> windows = {};

  /// A worker takes all of each segment that starts in its stretch, so nothing is left to merge.
  bool keeps_whole = false;

  std::vector<Number> segment_strides = {};  ///< For each operand.
  Divisor blocks = {};                       ///< A block is the outputs that a plane has for each segment.
  Number workers = {};
  Number stretch = {};  ///< Of the path, for each worker. For bounds it is known only on the device.
  Slot milestones = -1;
  /// For each worker: the last segment that it starts, and how many workers share it, or 0 if it starts none.
  Slot cuts = -1;
  std::vector<Slot> states = {};

  bool is_across() const { return !is_parallel(io.reader.lines); }
  /// How a cube of the second launch shares the states of one long segment.
  Teams merge_teams() const {
    return {is_across() ? merge_cube / plane : merge_cube, merge_cube, plane, !is_across()};
  }

  friend auto operator<=>(const Blueprint&, const Blueprint&) = default;
};

/// For bounds: the length of the path between milestones, and then, in one cube, its running sum.
Kernel measure_kernel(const Signature& signature, const Blueprint& blueprint);
Kernel accumulate_kernel(const Signature& signature, const Blueprint& blueprint);

Kernel sweep_kernel(const Signature& signature, const Blueprint& blueprint);
Kernel merge_kernel(const Signature& signature, const Blueprint& blueprint);

}  // namespace cubefold::segmented
