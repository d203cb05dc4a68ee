// Traces a mistake in an instruction back to a line of its author's. Internal.
#pragma once

#include <cubefold/ir/function.h>
#include <cubefold/reduce/state.h>

#include <string_view>

namespace cubefold {

/// Throws Invalid, with the line of the first of the suspects that the author made, if there is one.
[[noreturn]] void blame(const State& suspects, std::string_view message);

/// Throws Invalid unless the state that `function` gave has the types of the one that `model` gave.
void check_types(std::string_view function, const State& state, std::string_view model,
                 const State& expected);

/// Traces an author's functions. An exception of theirs becomes Invalid, with the last line that they traced.
Kernel trace_probe(const Body& body);
Function authors_function(const std::vector<Type>& parameters,
                          const std::function<Values(const Values&)>& body);

}  // namespace cubefold
