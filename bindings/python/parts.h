// The two ends of an instruction whose `combine` only adds, as fused functions that fold nothing. Plain sums
// can stand between them, so their derivatives give that of the instruction for segments, keys and scans.
#pragma once

#include <cubefold/reduce/operation.h>

namespace cubefold::python {

// Both throw Unsupported for any other operation, and for one that uses its index or has its own gradient.

/// From the elements to each value of their states, in the accumulation type.
Operation lift_of(const Operation& operation);
/// From each value of a state, and then the count of its elements, to the results.
Operation finish_of(const Operation& operation);

}  // namespace cubefold::python
