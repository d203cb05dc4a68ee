// The functions of math.h that need no series. The others are in exponential.cpp and logarithm.cpp.
#include <cubefold/ir/approximation.h>
#include <cubefold/ir/math.h>
#include <cubefold/ir/tracer.h>

#include <cmath>

namespace cubefold {

using approximation::on_float;
using approximation::on_floats;

Value ceil(const Operand& x) {
  return on_float("ceil", x, [](const Value& a) { return -floor(-a); });
}

Value round(const Operand& x) {
  return on_float("round", x, [](const Value& a) {
    // Floats from this one on have no fraction, so adding it rounds a smaller one.
    const double whole = std::ldexp(1.0, a.type().format().fraction_bits);
    return select(abs(a) < whole, copysign(abs(a) + whole - whole, a), a);
  });
}

Value copysign(const Operand& magnitude, const Operand& sign) {
  return on_floats("copysign", magnitude, sign, [](const Value& a, const Value& b) {
    const Type bits = unsigned_twin(a.type());
    const std::uint64_t all_but_sign = bit_mask(bits) >> 1;
    const Value kept = bitcast(bits, a) & all_but_sign;
    return bitcast(a.type(), kept | (bitcast(bits, b) & (all_but_sign + 1)));
  });
}

Value clamp(const Operand& x, const Operand& low, const Operand& high) {
  const auto [a, least, most] = unify(1, x, low, high);
  return min({max({a, x.where}, least), x.where}, most);
}

Value is_inf(const Operand& x) {
  const auto [a] = unify(1, x);
  return a.type().is_float() ? abs(x) == highest(a.type()) : constant(boolean.line(a.lanes()), false);
}

Value is_finite(const Operand& x) {
  const auto [a] = unify(1, x);
  return a.type().is_float() ? abs(x) < highest(a.type()) : constant(boolean.line(a.lanes()), true);
}

Value rsqrt(const Operand& x) {
  return on_float("rsqrt", x, [](const Value& a) { return 1 / sqrt(a); });
}

}  // namespace cubefold
