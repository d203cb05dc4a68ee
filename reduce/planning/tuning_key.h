// Which requests share a winner, and the smaller request that stands in for a huge one. Internal.
#pragma once

#include <cubefold/autotune/tuner.h>
#include <cubefold/reduce/planning/schedule.h>

namespace cubefold {

TuningKey tuning_key(const Context& context, bool allow_atomics);

/// The request, or one of the same layout class whose tensors come to about `most_bytes` or less. Its output
/// is not empty.
Request smaller_request(Request request, std::int64_t most_bytes);

}  // namespace cubefold
