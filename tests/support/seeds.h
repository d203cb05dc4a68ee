// Runs a random test on seed after seed: briefly, or as the environment asks. See docs/testing.md.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace cubefold::test {

/// $CUBEFOLD_TEST_COUNT, or else the usual one.
std::int64_t count_or(std::int64_t usual);

/// Calls `check` with count_or(usual) seeds from $CUBEFOLD_TEST_SEED on, or until $CUBEFOLD_TEST_SECONDS are
/// up. A failure shows its seed. At the end it prints how many `things` were checked.
void for_seeds(std::string_view things, std::int64_t usual, const std::function<void(std::uint64_t)>& check);

}  // namespace cubefold::test
