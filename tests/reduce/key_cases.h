// Cases that reduce by key, or gather their rows.
#pragma once

#include "support/cases.h"

namespace cubefold::test {

enum class KeySpread : std::uint8_t {
  Holed,  ///< Every third key has no elements, and a quarter of the elements are dropped.
  Skewed,
  One,  ///< One key holds everything.
  Even,
  Sorted,
};
inline constexpr std::array key_spreads{KeySpread::Holed, KeySpread::Skewed, KeySpread::One, KeySpread::Even,
                                        KeySpread::Sorted};

/// Gives each position of the case's axis a key below `size`, from the case's seed.
Case by_key(Case c, std::int64_t size, KeySpread spread);
/// The same keys, as ops::group gives them.
Case grouped(Case c);
/// Makes the input a table of so many rows, from which as many are gathered as it had.
Case gathered(Case c, std::int64_t rows);

}  // namespace cubefold::test
