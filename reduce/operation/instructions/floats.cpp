#include <cubefold/reduce/operation/instructions/floats.h>

namespace cubefold {

Value widened(const Value& x) { return x.type().element_bytes() < 4 ? cast(f32, x) : x; }

Value scale_of(const Value& x) {
  const FloatFormat format(x.type());
  const std::uint64_t unit = format.exponent_unit;
  return bitcast(x.type(),
                 min(max(bits_of(x) & format.exponent_mask, unit), format.exponent_mask - 2 * unit));
}

Value scale_of(const Values& lines, Type type) {
  if (type != f64 || (lines[0].type().is_float() && lines[0].type().scalar() != f64)) {
    const auto magnitude = [&](const Value& x) { return abs(x.type().is_float() ? x : cast(type, x)); };
    return scale_of(cast(type, tree(each(lines, magnitude), larger)));
  }
  // No GPU has an f64 maximum that minds NaN, and the upper half of the bits holds the exponent.
  const auto upper_half = [](const Value& x) { return cast(u32, bits_of(cast(f64, x)) >> 32) & INT32_MAX; };
  return scale_of(bitcast(f64, cast(u64, tree(each(lines, upper_half), larger)) << 32));
}

Value larger_scale(const Value& a, const Value& b) { return bitcast(a.type(), max(bits_of(a), bits_of(b))); }

Value inverse_scale(const Value& scale) {
  return bitcast(scale.type(), 2 * encode(scale.type(), 1) - bits_of(scale));
}

/// In two halves, each of which is a normal number.
Value times_power_of_two(const Value& x, const Value& exponent) {
  const FloatFormat format(x.type());
  const Value held = cast(i32, min(max(exponent, 2 - 2 * format.bias), 2 * format.bias));
  return x * format.power_of_two(held >> 1) * format.power_of_two(held - (held >> 1));
}

}  // namespace cubefold
