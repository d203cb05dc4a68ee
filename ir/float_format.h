// The layout of a float type's bits. Internal.
#pragma once

#include <cubefold/ir/value.h>

#include <bit>

namespace cubefold {

struct FloatFormat {
  explicit FloatFormat(Type real)
      : type(real.scalar()),
        exponent_mask(highest_bits(type)),
        exponent_unit(exponent_mask & -exponent_mask),
        fraction_bits(std::countr_zero(exponent_mask)),
        bias(static_cast<int>(exponent_mask / exponent_unit / 2)) {}

  /// For the exponent of a normal number, as an i32.
  Value power_of_two(const Value& exponent) const {
    return bitcast(type, cast(signed_twin(type), cast(u32, exponent + bias)) << fraction_bits);
  }

  Type type;
  std::uint64_t exponent_mask, exponent_unit;
  int fraction_bits, bias;
};

}  // namespace cubefold
