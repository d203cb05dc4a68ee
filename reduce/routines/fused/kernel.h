// The one generator of kernels for fused functions. Internal.
//
// A team of units owns a row, and goes over it in stages: one for each pass of folds, and a last that writes.
// A row that is one tile stays in registers throughout, and a longer one is read again from the caches.
//
// Where cubes share a row, each does one stage on one part. It merges the states that all the parts stored in
// the passes before, in a fixed order. The stages are launches of their own, or else share one in which each
// lags a few megabytes behind the one before, so that what it reads is still in L2.
#pragma once

#include <cubefold/reduce/blocks/io.h>
#include <cubefold/reduce/blocks/team.h>
#include <cubefold/reduce/blocks/walk.h>

namespace cubefold::fused {

/// Everything that a kernel is compiled for.
struct Blueprint {
  /// Segments of one size, each of which is a row.
  struct Segments {
    Divisor inner;  ///< Their number where lines run along them, and else that of the rows that they cut.
    Number size;
    std::vector<Number> strides;  ///< By operand, for those that have a value for each.

    friend auto operator<=>(const Segments&, const Segments&) = default;
  };
  /// As Layout::abreast. After each stage of folds, a launch merges the states of each row's columns and
  /// parts, and gives that to each column of the first part.
  struct Abreast {
    Divisor columns;              ///< Of a row.
    Divisor across;               ///< The rows in the first kept dimension.
    Divisor lines;                ///< Its lines, of which the last may stick out.
    std::vector<Number> strides;  ///< As Layout::abreast_strides.
    Number rows;
    Number merges;  ///< Whether this is such a launch.
    int depth = 0;  ///< Of the walk over a row's states.

    friend auto operator<=>(const Abreast&, const Abreast&) = default;
  };
  struct Split {
    Divisor parts;
    /// If given, neighbouring cubes take neighbouring blocks, whose lines lie side by side, and not parts.
    std::optional<Divisor> blocks;
    Number span;   ///< The lines in a part.
    Number stage;  ///< Of a launch. With a lag, the launch of stage 0 zeroes the counters, and one more does
                   ///< the work.
    std::vector<std::vector<Slot>> states;  ///< By pass.
    int depth = 0;                          ///< Of the walk over them.
    std::optional<Number> lag = {};         ///< In parts.
    Slot counters = -1;                     ///< That of the tickets, and then one for each pass and block.

    friend auto operator<=>(const Split&, const Split&) = default;
  };
  /// A total whose terms cubes add up as they write: down the columns of whole rows, or along each part.
  struct Partial {
    std::size_t term;  ///< Among the results of Formula::Ending::elements.
    Slot sums;         ///< A row of them for each cube, or one for each part.
    friend auto operator<=>(const Partial&, const Partial&) = default;
  };

  Io::Blueprint io;
  Teams teams;
  int resident;  ///< As Kernel::resident_cubes.
  // As in Share.
  int loads, depth = 0;
  Tiles tiles = Tiles::Both;
  Number rows = {}, blocks = {};  ///< As in Partition.
  std::optional<Segments> segments = {};
  std::optional<Split> split = {};
  std::optional<Abreast> abreast = {};
  std::vector<Partial> partials = {};
  std::vector<Slot> saved = {};  ///< For the other totals: Formula::Ending::saved, of each row.

  friend auto operator<=>(const Blueprint&, const Blueprint&) = default;
};

Kernel fused_kernel(const Signature& signature, const Blueprint& blueprint);

}  // namespace cubefold::fused
