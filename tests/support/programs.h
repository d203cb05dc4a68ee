// For tests of how long programs live.
#pragma once

#include <cubefold/ir/dsl.h>
#include <cubefold/runtime/device.h>

#include <doctest/doctest.h>

namespace cubefold::test {

/// Stores the number in its one buffer.
inline Kernel number_kernel(std::uint32_t number) {
  return trace("number", CubeDim{1}, [&] { buffer("to", u32).store(0, constant(u32, number)); });
}

/// Pushes every program out of a GPU's memory of them. A kernel that the target refuses takes a place there
/// too, and no time to compile.
inline void evict_programs(Device& gpu) {
  for (std::uint32_t i = 0; i < 4096; ++i) {
    const Kernel part_of_a_plane =
        trace("refused", CubeDim{1}, [&] { buffer("to", u32).store(i, shuffle_xor(unit_pos(), 1)); });
    REQUIRE_THROWS_AS(gpu.load(part_of_a_plane), Error);
  }
}

}  // namespace cubefold::test
