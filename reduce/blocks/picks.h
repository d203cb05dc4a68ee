// Inputs that say where other inputs' elements are: grouped keys' positions, and indices to gather. Whatever
// they hold, what they pick lies inside its tensor. Internal.
#pragma once

#include <cubefold/reduce/blocks/rows.h>

namespace cubefold {

struct Pick {
  std::size_t operand;
  Slot memory;
  Number last_offset;           ///< In its memory.
  Number last;                  ///< The greatest value that it may hold.
  std::vector<Number> strides;  ///< What each operand moves by for each 1 of a value.
  bool is_index;                ///< Its value is the element's index.
  ErrorSite error;
  friend auto operator<=>(const Pick&, const Pick&) = default;
};

/// In the order in which they apply.
std::vector<Pick> declare_picks(ParameterList& list, const Problem& problem, const Rows& rows);

/// Moves each operand's offset, in each of some places, to what the picks say there. `first_index` is that of
/// position 0. A place that is only a guess may lie anywhere, and no error is reported for it.
void follow(const Arguments& args, const std::vector<Pick>& picks, std::vector<Values>& places,
            const Value& first_index, bool are_guesses);

}  // namespace cubefold
