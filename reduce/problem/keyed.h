// Validates what a request says of keys, gathering, weights and results without elements. Internal.
#pragma once

#include <cubefold/reduce/problem/problem.h>

namespace cubefold {

/// Throws Invalid for options that do not go together.
void check_keyed_options(const Request& request);
/// Throws Invalid unless it is a 1-d tensor of positions. `what` is a plural.
void check_positions(const TensorSpec& spec, std::string_view what);
/// The same request with the weights as a fused read, and viewed so that they broadcast.
Request with_weights_fused(Request request);
/// Throws Invalid unless the outputs can take the fill, or be folded into.
void check_empty_results(const Problem& problem);
/// The type in which ops::group gives the positions of so many keys, unless another is asked for.
inline Type position_type(std::int64_t count) { return count <= INT32_MAX ? i32 : i64; }
/// The same request with the outputs of ops::group in place of its keys.
Request with_keys_grouped(Request request);

}  // namespace cubefold
