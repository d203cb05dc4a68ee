// Reads elements of any type as one of two wide types, each of which holds its kind exactly.
#pragma once

#include <cubefold/reduce/tensor.h>

#include <cstdint>
#include <span>

namespace cubefold::reference {

/// Holds any integer element, and any sum of them.
__extension__ using Integer = __int128;

/// An element of each of two inputs.
struct Pair {
  double first, second;
};

/// The elements at outputs[o] + positions[p], for every o and p.
struct Tile {
  std::span<const std::int64_t> outputs;
  std::span<const std::int64_t> positions;
  bool outputs_are_closer = false;  ///< Which way to read, for the cache's sake.
};

/// Sets values[o * positions.size() + p]. Any input may be read as doubles.
void read(const Tensor& input, const Tile& tile, double* values);
void read(const Tensor& input, const Tile& tile, Integer* values);

std::uint64_t read_bits(const void* data, Type type, std::int64_t offset);

/// What is left of `value` in an integer type. Bool keeps whether it is nonzero.
Integer wrap(Type type, Integer value);

}  // namespace cubefold::reference
