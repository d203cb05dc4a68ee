// A reduction's plans as a contest for the tuner. Internal: users call what reduce.h has.
#pragma once

#include <cubefold/reduce/planning/strategy.h>

#include <chrono>

namespace cubefold {

/// `restriction` says which plans compete, where that is not the usual ones.
TuningKey tuning_key(const Context& context, std::string_view restriction);

/// The request, or one of the same layout class whose tensors come to about `most_bytes` or less. Its output
/// is not empty.
Request smaller_request(Request request, std::int64_t most_bytes);

/// Why the problem cannot be tuned, or null if it can.
const char* tuning_objection(const Problem& problem);

/// The device time that requests of the problem's key must have used before a call stops to tune it. Nothing,
/// if no call ever does.
std::optional<std::chrono::nanoseconds> time_before_tuning(const Strategy& strategy, const Context& context);

/// Finds or makes the record for the request, whose choice this is.
Tuning tune_choice(Device& device, const Request& request, const Choice& choice, Stream stream);

}  // namespace cubefold
