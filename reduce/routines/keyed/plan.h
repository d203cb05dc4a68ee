// The plans for keys. Their functions are as in Plan. Internal.
#pragma once

#include <cubefold/reduce/blocks/tiling.h>
#include <cubefold/reduce/planning/family.h>

namespace cubefold::keyed {

/// Sorts the keys' positions, and leaves the rest to the routine for segments. It is all that ops::group
/// does.
struct SortPlan {
  static std::string name(const Target& /*target*/) { return "keys-sorted"; }
  Schedule schedule(const Context& context) const;
};

/// Folds each element into its key's entry of a table. tables.h has the method.
struct TablesPlan {
  Lines lines = Lines::Parallel;  ///< Of one element, or of one short row.
  int cube = 1, loads = 1;
  /// The keys in a table. If there are more, this is a power of two, and the elements are first sorted into
  /// buckets.
  int entries = 1;
  int workers = 1;          ///< So many planes share the elements, or a multiple where accuracy needs it.
  bool is_private = false;  ///< Each unit of a plane has a table of its own.

  std::string name(const Target& target) const;
  Schedule schedule(const Context& context) const;
  std::string order(const Context& context) const;
};

/// Adds each element to its key's output atomically. atomic.cpp has the method.
struct AtomicPlan {
  int cubes = 1;

  std::string name(const Target& target) const;
  Schedule schedule(const Context& context) const;
};

const char* objection_to(const AtomicPlan& plan, const Problem& problem, const Target& target);
const char* objection_to(const SortPlan& plan, const Problem& problem, const Target& target);
const char* objection_to(const TablesPlan& plan, const Problem& problem, const Target& target);

inline constexpr int most_stamp_bits = 10;

/// The problem as its tables hold it. On a CPU they have more digits where the operation allows that, so that
/// an entry can take any number of terms: f64 in place of f32, and compensated sums in place of f64's.
Problem as_in_tables(Problem problem, const Target& target);
/// The values of a table's entry: the state, and then a count if the results need one.
std::vector<Type> entry_types(const Problem& problem);
std::int64_t entry_bytes(const Problem& problem);
/// The entries that a plane of a GPU has for rows of that width.
std::int64_t usual_entries(const Problem& problem, std::int64_t width);
/// Whether the sort can move the elements themselves.
bool can_move_elements(const Problem& problem);
/// What all the workers' tables may take.
std::int64_t room_for_tables(const Problem& problem);

Tiling tiling_of(const Problem& problem, const Target& target, const TablesPlan& plan);

struct Partition : Tiling {
  Partition(const Problem& problem, const Target& target, const TablesPlan& plan);

  int low_bits = 0;    ///< Of a key within its table.
  int stamp_bits = 0;  ///< Of the places by which a plane finds equal keys. Fewer make more false alarms.
  std::int64_t entries = 1, buckets = 1;
  std::int64_t stretch = 1;  ///< The most elements for one worker.
  std::int64_t tables = 1;   ///< For each row: one for each stretch, and one more for each further bucket.
};

/// As Family::workspace_limit.
std::size_t most_workspace(const Problem& problem);

extern const Family family;

}  // namespace cubefold::keyed
