// Reads lines of narrow elements that start anywhere, in wide loads: those of the aligned chunks that cover
// them. Nothing outside the tensor is touched. Internal.
#pragma once

#include <cubefold/reduce/blocks/parameters.h>

namespace cubefold {

/// The sizes are in bytes.
struct CoverShape {
  int chunk = 0;      ///< 4, 8 or 16; or 0 for no cover.
  int alignment = 0;  ///< Of a line. It is at most a chunk.
  int line = 0;

  /// All the chunks of one line.
  int bytes() const { return (line + 2 * chunk - alignment - 1) / chunk * chunk; }

  friend auto operator<=>(const CoverShape&, const CoverShape&) = default;
};

/// The numbers count elements.
struct Cover {
  CoverShape shape;
  Slot memory = -1;     ///< The tensor as unsigned integers.
  Number misalignment;  ///< How far past a chunk's start its memory begins.
  Number last_start;    ///< The last place at which all of a line's chunks lie inside it.
  Number last;          ///< Its last element.

  friend auto operator<=>(const Cover&, const Cover&) = default;
};

/// The line of `element`s at each offset. Lanes that lie past the tensor's end hold anything.
std::vector<Value> read_covered(const Arguments& args, const Cover& cover, Type element,
                                const std::vector<Value>& offsets);

}  // namespace cubefold
