// Tells where the segment of a scan's element begins and ends. All positions count in the scan's direction.
// Internal.
#pragma once

#include <cubefold/reduce/routines/scan/kernel.h>

namespace cubefold::scan {

struct Stretch {
  Value is_first;  ///< Whether the element is. Empty if the scan never restarts.
  Value begin, end;
};

/// For a line of positions, which may lie anywhere. `are_aligned` says that they share a word.
Stretch stretch_of(const Io& io, const Blueprint& blueprint, const Value& positions, bool are_aligned);

}  // namespace cubefold::scan
