// The one generator of kernels for dense reductions. Internal.
//
// A team of units owns a row. Each member folds its share of the row, the team reduces the members' states,
// and its first member writes the results. Where a row is split among cubes, that member stores an unfinished
// state instead, and one cube later folds those the same way.
#pragma once

#include <cubefold/reduce/blocks/io.h>
#include <cubefold/reduce/routines/dense/plan.h>

#include <optional>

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
  /// The sharing of each row among cubes.
  struct Split {
    Merge merge = Merge::None;  ///< None, Atomic, or Chained for both ways of merging stored states.
    Number phase, parts;
    Divisor blocks;             ///< A block is the rows of one cube.
    Number step, span, stride;  ///< As in Share::Part.
    std::vector<Slot> states;
    Slot counters = -1;
    Slot output_words = -1;    ///< For atomics: the output again, as integers.
    int loads = 1, depth = 0;  ///< Of the walk over stored states.

    friend auto operator<=>(const Split&, const Split&) = default;
  };

  /// Where the outputs lie in another order than the input, neighbouring teams go down a band of a few rows
  /// of the output before they go along it, so that both reads and writes are of neighbours. Such a row is
  /// the lines of all the kept dimensions inside the outputs' innermost.
  struct Bands {
    Divisor height, row_lines;
    Number rows;

    friend auto operator<=>(const Bands&, const Bands&) = default;
  };

  /// Some CPUs read a few streams of memory in turn far faster than one. The tiles of a walk that uses no
  /// index, or else the cubes, are cut into streams, and the few that are left over come last.
  struct Streams {
    int count = 1;
    bool of_tiles = false;
    Number length;

    friend auto operator<=>(const Streams&, const Streams&) = default;
  };

  Io::Blueprint io;
  Teams teams;
  int resident;  ///< As Kernel::resident_cubes.
  int run;       ///< The rows that a team has, whose loads are all in flight together.
  // As in Share.
  int loads, depth = 0, tails_depth = 0;
  Tiles tiles = Tiles::Both;

  std::optional<Bands> bands = {};
  std::optional<Streams> streams = {};
  Split split = {};

  friend auto operator<=>(const Blueprint&, const Blueprint&) = default;
};

Kernel dense_kernel(const Signature& signature, const Blueprint& blueprint);

}  // namespace cubefold::dense
