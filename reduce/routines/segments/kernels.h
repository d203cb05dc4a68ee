// The kernels of segmented reductions, and what they are compiled for. Internal.
//
// Laid end to end, with a fixed overhead before each, the segments make a path. Each worker, a plane, takes
// an equal stretch of it, however long or short the segments there are, and finds them by search. It finishes
// those that lie within its stretch. For its first and last it stores unfinished states, which a second
// launch merges in order, so the bits are the same every run.
#pragma once

#include <cubefold/reduce/routines/dense/kernel.h>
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
  /// How to read and write, as if a plane's units were one team and a segment its row. Perpendicular lines
  /// instead give each unit outputs of its own, in teams of one.
  dense::Blueprint dense;
  int cube = 1, resident = 1, plane = 1;
  /// With parallel lines, a segment of at most `tiny` elements gets a unit, and a middling one a small team.
  int tiny = 0, team = 1;
  int depth = 1;  ///< Of the walk over a segment's stored states.
  int merge_cube = 1;
  /// Above 0, a Window does the work instead of teams: the elements in a cell, and the cells for each unit.
  int cell = 0, run = 0;
  int batches = 1;  ///< The segments that a unit can have in one window.

  Segments::Form form = Segments::Form::Offsets;
  Number segments, extent, size;
  std::vector<Number> segment_strides;  ///< For each operand, offsets and bounds too.
  Divisor blocks;                       ///< A block is the outputs that a plane has for each segment.
  Number workers;
  Number stretch;  ///< Of the path, for each worker. For bounds it is known only on the device.

  Slot milestones = -1;
  /// For each worker: the last segment that it starts, and how many workers share it, or 0 if it starts none.
  Slot cuts = -1;
  std::vector<Slot> states;

  struct Errors {
    ErrorSite begin_outside, end_outside, decrease;

    friend auto operator<=>(const Errors&, const Errors&) = default;
  };
  /// Empty where the host has checked the bounds, or there are none.
  std::optional<Errors> errors;

  bool is_across() const { return !is_parallel(dense.lines); }
  /// Whether states hold indices from the start of the axis, not of the segment.
  bool counts_from_axis() const { return cell > 0; }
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
