// Exact scaling by powers of two, which keeps the states of statistics and products in range. Internal.
#pragma once

#include <cubefold/reduce/toolkit.h>

namespace cubefold {

/// The layout of a float type's bits.
struct FloatFormat {
  explicit FloatFormat(Type real);
  /// For the exponent of a normal number.
  Value power_of_two(const Value& exponent) const;

  Type type;
  std::uint64_t exponent_mask, exponent_unit;
  int fraction_bits, bias;
};

/// A float in at least 32 bits.
Value widened(const Value& x);

/// The power of two at or below |x|, kept where it and its inverse are both normal numbers.
Value scale_of(const Value& x);
/// The same in `type`, for the largest of some lines of any type.
Value scale_of(const Values& lines, Type type);
Value larger_scale(const Value& a, const Value& b);
Value inverse_scale(const Value& scale);

}  // namespace cubefold
