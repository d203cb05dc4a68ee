// What goes wrong only over many elements. A state that is combined with itself n times is that of 2^n copies
// of its element, so nothing here needs a long input. Internal.
#pragma once

#include <cubefold/reduce/operation/check/samples.h>

#include <optional>

namespace cubefold {

// Each takes samples of one element, and gives the lines of a counterexample.

/// Looks for a count or a sum in the state that outgrows its type and spoils the results.
std::optional<std::string> find_overflow(const Signature& signature, const Samples& samples);
/// Compares the tile hook with lift and combine, over about as many lines as it may be given.
std::optional<std::string> find_overflow_in_hook(const Signature& signature, const Samples& samples);

}  // namespace cubefold
