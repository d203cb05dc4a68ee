// The sequences that top-k goes through: a row, a level above it, or some groups of either. Internal.
#pragma once

#include <cubefold/reduce/routines/select/ranked_row.h>

namespace cubefold::topk {

/// Some lines of a sequence of elements, for a cube to go through.
struct Items {
  Value size;  ///< Of the whole sequence. It is at least `line`, and but for a ThresholdSelect a multiple of
               ///< it.
  int line;
  Value first, end;  ///< The numbers of the lines to take.
  /// Where a line starts in the sequence. One that starts past the end is left out.
  std::function<Value(const Value& number)> position;
  std::function<Value(const Value& position)> scores;
};

Items whole_row(const Ranking& io, const RankedRow& row);
Items whole_level(const Ranking& io, const Blueprint::Level& level, const Value& row, int line);

/// Leaves only the members of the first `listed` of `groups`, which are positions on the level above, and the
/// last few items, which belong to no group. The whole cube calls it together.
void keep_groups(const Ranking& io, Items& items, const Blueprint::Level& above, const Buffer& groups,
                 const Value& listed);

}  // namespace cubefold::topk
