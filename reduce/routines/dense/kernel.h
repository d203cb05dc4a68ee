// The one generator of kernels for dense reductions. Internal.
//
// A team of units owns a line of outputs. Each member walks its share of the reduced extent in tiles, the
// team merges, and its first member finishes and stores. Where the extent is split among cubes, that member
// stores an unfinished state instead, and one cube later walks those the same way.
#pragma once

#include <cubefold/reduce/blocks/addressing.h>
#include <cubefold/reduce/blocks/cover.h>
#include <cubefold/reduce/blocks/team.h>
#include <cubefold/reduce/planning/plan.h>

namespace cubefold::dense {

/// What one launch of a split kernel does.
enum class Phase : std::uint8_t {
  Reduce,          ///< Store each part's state, or add it to the output.
  ReduceAndMerge,  ///< The same, and the last cube of each block goes on to merge.
  Merge,
  Clear,  ///< Zero the output, before atomic adds.
};

/// Everything that a dense kernel is compiled for. Extents and strides are not among it, so one kernel serves
/// a whole class of requests.
struct Blueprint {
  /// An input or an output. The index follows the last, in a grid's strides.
  struct Operand {
    Slot memory;
    Number origin;
    Patch patch;
    Number entry_stride;  ///< Between the k entries of an output, or the words of a state.
    Cover cover = {};
    bool is_prefetched = false;

    friend auto operator<=>(const Operand&, const Operand&) = default;
  };

  /// The reduced extent's sharing among cubes.
  struct Split {
    Merge merge = Merge::None;  ///< None, Atomic, or Chained for both ways of merging stored states.
    Number phase, parts;
    Divisor blocks;  ///< A block is the outputs of one cube.
    /// In lines: between the starts of parts, the most that one covers, and between a unit's tiles.
    Number step, span, stride;
    std::vector<Slot> states;
    Slot counters = -1;
    Slot output_words = -1;    ///< For atomics: the output again, as integers.
    int loads = 1, depth = 0;  ///< Of the walk over stored states.

    friend auto operator<=>(const Split&, const Split&) = default;
  };

  /// Where the outputs lie in another order than the input, neighbouring teams go down a band of a few rows
  /// before they go along it, so that both reads and writes are of neighbours. A row is the lines of all the
  /// kept dimensions inside the outputs' innermost.
  struct Bands {
    Divisor height, row_lines;
    Number rows;

    friend auto operator<=>(const Bands&, const Bands&) = default;
  };

  /// Some CPUs read a few streams of memory in turn far faster than one. The tiles of a walk that uses no
  /// index, or else the cubes, are cut into streams, and the few that are left over come last.
  struct Streams {
    int count = 1;
    Number length;

    /// The tile or cube to take at this turn.
    Value at_turn(const Arguments& args, const Value& turn) const;
    friend auto operator<=>(const Streams&, const Streams&) = default;
  };

  std::vector<Parameter> parameters;
  Lines lines = Lines::Parallel;
  int line = 1;
  int width = 1;  ///< The extent of the short rows that packed lines take whole, or 1.
  int piece = 1;  ///< A parallel line is cut into pieces of this many items, which are the lines of a tile.
  Teams teams;
  int resident = 1;  ///< As Kernel::resident_cubes.
  int run = 1;       ///< The lines of outputs that a team has, whose loads are all in flight together.
  int loads = 1, depth = 0;
  bool all_whole = false;     ///< As in Walk.
  bool stays_in_run = false;  ///< No tile goes on from one run of the innermost dimension to the next.
  Reuse reuse = Reuse::Normal;
  /// What is prefetched lies so many lines further in the walk, and so many elements further in memory.
  Number lines_ahead, elements_ahead;

  std::vector<Operand> operands;
  std::size_t reads = 1, inputs = 1, lead = 0;  ///< As in Problem and Layout.
  Grid kept, reduced;
  Number kept_lines, reduced_lines;
  Number count;  ///< Elements that are read for each output.
  /// As in Layout. The copies' strides are for each input and output.
  Number repeats = Number::known(1), copies = Number::known(1);
  std::vector<Number> copy_strides;
  Number first_cube;  ///< Of this launch, where one cannot hold all the cubes.

  bool ordered = true;  ///< Indices count up along the walk.
  bool uses_hook = true;
  Number index_origin, index_lane_stride;
  Number first_index;                            ///< Of the chunk, where states are given.
  ErrorSite foreign_states, overlapping_states;  ///< Where states are taken.

  /// Lines do not divide their dimension, of this extent, and stick out of it. Parallel lines are ragged only
  /// where several dimensions are reduced, and stop short instead if there are edges.
  bool ragged = false;
  Number ragged_extent;
  /// Parallel lines leave elements over at the end of each run of the innermost reduced dimension.
  bool has_edges = false;
  Number runs;
  int runs_depth = 0;  ///< Of the walk over those ends.
  /// They start at an aligned address, and leave elements before it too. `misalignment` is how far past one
  /// the lead's memory begins.
  bool peels = false;
  Number misalignment;

  std::optional<Bands> bands;
  std::optional<Streams> tile_streams, cube_streams;
  Split split;

  /// The lanes of a team's state: one for each of its outputs.
  int outputs_per_team() const { return is_parallel(lines) ? width : line; }

  /// The same reading for a unit alone, whose tiles are `tile` whole lines.
  Blueprint alone(int tile) const;
  /// Likewise, with lines of one element or one short row.
  Blueprint alone_by_elements(int tile) const;

  friend auto operator<=>(const Blueprint&, const Blueprint&) = default;
};

Kernel dense_kernel(const Signature& signature, const Blueprint& blueprint);

}  // namespace cubefold::dense
