// Requests drawn at random, to time shapes that no plan was fitted to. docs/command-line.md gives the
// odds of each draw.
#pragma once

#include <cstdint>
#include <string>

namespace cubefold::bench {

struct RandomCases {
  std::int64_t seed = 0;
  std::int64_t count = 300;
  /// The bounds of a case's size: the bytes that must move, with a broadcast input counted as if written out.
  std::int64_t least_bytes = 64'000'000;
  std::int64_t most_bytes = 1'000'000'000;
  bool is_mixed =
      false;  ///< A quarter are top-k, and a quarter have segments. The others, or else all, are dense.
};

/// The text of a list of cases, whose sizes are log-uniform. A longer list of the same seed and bounds begins
/// with a shorter one. Throws Invalid for bounds that no case fits.
std::string random_cases(const RandomCases& wanted);

}  // namespace cubefold::bench
