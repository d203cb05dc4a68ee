// Reduces by key in tables, with no atomics. Internal.
//
// Each worker, a plane, takes a stretch of the elements and folds them into a table of its own, which has a
// state for each key. Units whose keys are equal first combine their states, in their order, and the last of
// them updates the table. With very few keys each unit has a table instead. A second launch merges the
// workers' tables in order, so the bits are the same every run.
//
// With more keys than a table holds, the elements are first sorted into buckets by their keys' high bits, and
// a worker takes what one bucket has of one stretch.
#pragma once

#include <cubefold/reduce/blocks/io.h>
#include <cubefold/reduce/routines/keyed/column.h>
#include <cubefold/reduce/routines/keyed/plan.h>

namespace cubefold::keyed {

struct Tables {
  /// As in Sorted.
  struct Buckets {
    ColumnSlot keys, payload, starts, verdict;
    Number count;
    friend auto operator<=>(const Buckets&, const Buckets&) = default;
  };

  Io::Blueprint io;
  KeyReader::Blueprint keys;
  int cube, plane, loads;
  int low_bits, stamp_bits;  ///< As in Partition.
  bool is_private;
  std::vector<Type> entry;
  Number entries, stretch;
  Divisor tables;
  std::vector<Slot> stored;  ///< By row, then table, then entry.
  std::optional<Buckets> buckets = {};

  // For the second launch.
  Teams merging = {};                        ///< A team has a key.
  int merge_keys = 1;                        ///< The keys for each team.
  Divisor merge_cubes = {};                  ///< For each row.
  std::vector<Number> segment_strides = {};  ///< For each operand.
  friend auto operator<=>(const Tables&, const Tables&) = default;
};

Kernel fill_kernel(const Signature& signature, const Tables& blueprint);
Kernel merge_kernel(const Signature& signature, const Tables& blueprint);

}  // namespace cubefold::keyed
