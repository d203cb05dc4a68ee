// A reduction's plans as a contest for the tuner. Internal: users call what reduce.h has.
#pragma once

#include <cubefold/autotune/tuner.h>
#include <cubefold/reduce/planning/schedule.h>

namespace cubefold {

/// Equal for the requests that share a winner.
TuningKey tuning_key(const Context& context, bool allow_atomics);

/// The request, or one of the same layout class whose tensors come to about `most_bytes` or less. Its output
/// is not empty.
Request smaller_request(Request request, std::int64_t most_bytes);

/// Why the problem cannot be tuned, or null if it can.
const char* tuning_objection(const Problem& problem);

/// Never on a simulator, nor on the CPU for work that is over long before a compiler would be.
bool is_worth_tuning(const Problem& problem, const DeviceInfo& device);

/// Finds or makes the record for the request, whose problem this is.
Tuning tune_problem(Device& device, const Request& request, const Context& context, Stream stream);

}  // namespace cubefold
