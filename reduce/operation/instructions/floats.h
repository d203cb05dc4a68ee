// Exact scaling by powers of two, which keeps the states of statistics and products in range. Internal.
#pragma once

#include <cubefold/ir/float_format.h>
#include <cubefold/reduce/toolkit.h>

namespace cubefold {

/// A float in at least 32 bits.
Value widened(const Value& x);

/// The power of two at or below |x|, kept where it and its inverse are both normal numbers.
Value scale_of(const Value& x);
/// The same in `type`, for the largest of some lines of any type.
Value scale_of(const Values& lines, Type type);
Value larger_scale(const Value& a, const Value& b);
Value inverse_scale(const Value& scale);
/// For an x near 1, and an i64 exponent of any size. It rounds once at most.
Value times_power_of_two(const Value& x, const Value& exponent);

}  // namespace cubefold
