// The derivatives of the IR's operations and of the functions of math.h. Internal.
#pragma once

#include <cubefold/ir/op.h>
#include <cubefold/reduce/values.h>

namespace cubefold {

/// Given y = op(x...) and the gradient of y, that of x[which]. It is empty where it is 0.
Value chain_rule(Op op, const Values& x, const Value& y, const Value& gradient, std::size_t which);
/// The same for a function, by its name.
Value chain_rule(std::string_view function, const Values& x, const Value& y, const Value& gradient,
                 std::size_t which);

}  // namespace cubefold
