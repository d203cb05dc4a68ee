// Exponentials and logarithms, written in the DSL: they need no vendor library, and give the same bits on
// every device. Each takes any float type and is within 4 ulp, with IEEE 754's results for the special
// values.
#pragma once

#include <cubefold/ir/value.h>

namespace cubefold {

Value exp(const Value& x, Where where = Where::current());
/// The same at less cost, for NaN and for |x| up to 87, or 708 in f64. Other x give anything.
Value exp_in_range(const Value& x, Where where = Where::current());
Value log(const Value& x, Where where = Where::current());

}  // namespace cubefold
