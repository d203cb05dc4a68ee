// When a sum may be added to its output atomically. Internal.
#pragma once

#include <cubefold/reduce/problem/problem.h>

namespace cubefold {

/// Why TileWriter::add cannot serve the problem, or null.
const char* atomic_objection(const Problem& problem, const Target& target);

/// Whether a GPU's atomic add, which flushes denormals of f32, may lose this addend.
Value is_too_small_for_atomics(const Value& addend);

}  // namespace cubefold
