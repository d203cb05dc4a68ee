// What decides the bits that a dense plan gives. Internal.
#pragma once

#include <cubefold/reduce/routines/dense/partition.h>

namespace cubefold::dense {

/// The order in which a row's elements are combined. The rest of a plan says only which units do that and
/// when: the cube, lines across the outputs, runs, bands, the way of merging, and whether the kernel is
/// general.
struct Order {
  Order(const Context& context, const DensePlan& plan, const Partition& work);

  int team;
  int line;   ///< The neighbours in a row that a unit takes together,
  int piece;  ///< and how many of those it keeps apart until the end.
  int loads;  ///< Such lines in a tile.
  std::int64_t parts;
  int streams;  ///< That the tiles of a row are taken from.

  bool packs_runs;    ///< A tile is made of whole short runs, of which the row has several.
  bool has_head;      ///< The lines start at an aligned address.
  bool joins_planes;  ///< Each plane of the team is reduced first.
  bool pairs_lanes;   ///< Lanes are combined with their neighbours first, where others fold a line in half.
  bool adds_atomically;

  std::string text() const;
  friend bool operator==(const Order&, const Order&) = default;
};

/// As in Family.
Plan batch_invariant_plan(const Problem& problem, const Target& target);
/// The cubes that share each row of that plan.
std::int64_t batch_invariant_parts(const Problem& problem);

}  // namespace cubefold::dense
