// The tuner's own kernels, which make inputs and compare outputs on the device. Internal.
#pragma once

#include <cubefold/runtime/device.h>

namespace cubefold {

enum class Data : std::uint8_t {
  /// To check on. Floats are 1 or -1, and now and then 2 or 4 times more or less. Integers are small and odd,
  /// so that no product is 0.
  Exact,
  /// To time on, with few ties: floats of a bell curve, and integers of any bits.
  Typical,
};

/// Each takes any number of cubes, and these have as many units as this says.
int helper_cube_dim(const Target& target);

/// (data, its bytes: a multiple of 256, seed, Data, rarity). An element is unusual, or as a bool true, with a
/// chance of rarity / 2^32.
Kernel random_kernel(const Target& target, Type type);

/// (data, count, largest). Raises `largest`, an f64, to the greatest finite magnitude in the floats.
Kernel magnitude_kernel(const Target& target, Type type);

/// (expected, actual, count, largest, tolerance as an f64, differences). Adds to `differences`, a u64.
Kernel compare_kernel(const Target& target, Type type);

}  // namespace cubefold
