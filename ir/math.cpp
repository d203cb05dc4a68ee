#include <cubefold/ir/fail.h>
#include <cubefold/ir/float_format.h>
#include <cubefold/ir/math.h>
#include <cubefold/ir/tracer.h>

#include <cmath>
#include <limits>
#include <numbers>

namespace cubefold {
namespace {

// ln 2 in two parts. The first is short enough that its product with any exponent is exact.
constexpr double ln2_high = 355.0 / 512;
constexpr double ln2_low = -2.121944400546905827679e-4;

Value widened(const Value& x, std::string_view function, Where where) {
  if (!x.type().is_float())
    mistake(where, fmt::format("{} does not take {}: cast it first", function, x.type()));
  return x.type().element_bytes() < 4 ? cast(f32, x) : x;
}

/// e^x = 2^exponent * series.
struct Exponential {
  Value exponent, series;
};

/// x = n ln 2 + r with |r| <= ln 2 / 2.
Exponential exponential(const Value& x) {
  const FloatFormat format(x.type());
  // Adding this rounds to an integer, which then stands in the low bits.
  const double rounder = std::ldexp(1.5, format.fraction_bits);
  const Value shifted = fma(x, std::numbers::log2e, rounder);
  const Value n = shifted - rounder;
  const Value r = fma(n, -ln2_low, fma(n, -ln2_high, x));

  const int degree = format.type == f64 ? 13 : 7;
  double factorial = 1;
  for (int k = 2; k <= degree; ++k) factorial *= k;
  Value series = constant(format.type, 1 / factorial);
  for (int k = degree; k > 0; --k) {
    factorial /= k;
    series = fma(series, r, 1 / factorial);
  }
  return {cast(i32, bitcast(signed_twin(format.type), shifted) - encode(format.type, rounder)), series};
}

}  // namespace

Value exp(const Value& x, Where where) {
  const Value wide = widened(x, "exp", where);
  const FloatFormat format(wide.type());
  // Past the bound, the result is 0 or infinite anyway.
  const double bound = (format.bias + format.fraction_bits + 2) * std::numbers::ln2;
  const auto [exponent, series] =
      exponential(select(wide > bound, bound, select(wide < -bound, -bound, wide)));
  // 2^n goes in as two factors, since it may itself be out of range.
  const Value half = exponent >> 1;
  return cast(x.type(), series * format.power_of_two(half) * format.power_of_two(exponent - half));
}

Value exp_in_range(const Value& x, Where where) {
  const auto [exponent, series] = exponential(widened(x, "exp_in_range", where));
  return cast(x.type(), series * FloatFormat(series.type()).power_of_two(exponent));
}

Value log(const Value& x, Where where) {
  const Value wide = widened(x, "log", where);
  const FloatFormat format(wide.type());
  const Value denormal = wide < std::ldexp(1.0, 1 - format.bias);
  const Value bits =
      bitcast(signed_twin(format.type), select(denormal, wide * std::ldexp(1.0, format.fraction_bits), wide));
  // x = 2^n m with m between sqrt(1/2) and sqrt(2).
  const Value exponent = (bits - encode(format.type, std::numbers::sqrt2 / 2)) >> format.fraction_bits;
  const Value m = bitcast(format.type, bits - (exponent << format.fraction_bits));
  const Value n = cast(format.type, select(denormal, exponent - format.fraction_bits, exponent));

  // log m = 2 (s + s^3 / 3 + s^5 / 5 + ...) with s = (m - 1) / (m + 1).
  const Value s = (m - 1) / (m + 1);
  const Value square = s * s;
  const int last = format.type == f64 ? 21 : 9;
  Value series = constant(format.type, 2.0 / last);
  for (int k = last - 2; k > 1; k -= 2) series = fma(series, square, 2.0 / k);
  const Value regular = fma(n, ln2_high, fma(n, ln2_low, fma(s * square, series, s + s)));

  const Value at_most_zero = select(wide == 0, lowest(format.type), std::numeric_limits<double>::quiet_NaN());
  return cast(x.type(), select(wide > 0, select(wide < highest(format.type), regular, wide), at_most_zero));
}

}  // namespace cubefold
