#include "ir/harness.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

namespace cubefold::test {
namespace {

constexpr std::size_t count = 16384;

/// The edge values, a sweep between two bounds, the neighbours of 1, and random bits.
Bits arguments(Type type, double low, double high) {
  Bits all = edge_values(type);
  for (int i = 0; i < 8000; ++i) all.push_back(encode(type, low + (high - low) * i / 7999));
  for (int i = -500; i < 500; ++i) all.insert(all.end(), {encode(type, 1) + i, encode(type, 1 + i / 999.0)});
  for (const std::uint64_t bits : random_bits(type, count - all.size())) all.push_back(bits);
  return all;
}

/// Whether two floats are at most 4 steps apart. Infinities, NaNs and the sign of 0 must agree.
bool is_close(Type type, std::uint64_t actual, std::uint64_t exact) {
  if (std::isnan(decode(type, exact))) return std::isnan(decode(type, actual));
  if (!std::isfinite(decode(type, exact)) || !std::isfinite(decode(type, actual))) return actual == exact;
  return std::max(actual, exact) - std::min(actual, exact) <= 4;
}

void check_function(const std::string& name, Type type, const Bits& given,
                    const std::function<Value(Value)>& function, double (*exact)(double),
                    double flushed_below = 0) {
  const Memory x = upload(type, given), y = output(type.scalar(), count);
  const Kernel kernel = trace(name, CubeDim{64}, [&] {
    const Value argument = input("x", type).load(absolute_pos());
    buffer("y", type).store(absolute_pos(), function(argument));
  });
  run(kernel, count / 64 / type.lanes, {x.argument(), y.argument()});
  const Bits actual = download(type, y);
  const Bits allowed = tabulate(count, [&](std::size_t i) {
    const double value = exact(decode(type, given[i]));
    const bool close =
        is_close(type, actual[i], encode(type, value)) || (actual[i] == 0 && value < flushed_below);
    return close ? actual[i] : encode(type, value);
  });
  check_equal(name, type, actual, allowed);
}

}  // namespace

TEST_SUITE("device") {
  TEST_CASE("exp and log are within 4 ulp") {
    for (const Type type : {f16, bf16.line(4), f32, f32.line(4), f64}) {
      const double bound = type == f64 ? 750 : (type == f16 ? 20 : 110);
      const Bits given = arguments(type, -bound, bound);
      check_function(
          "exp", type, given, [](const Value& x) { return exp(x); }, [](double x) { return std::exp(x); });
      check_function(
          "log", type, given, [](const Value& x) { return log(x); }, [](double x) { return std::log(x); });
    }
  }

  TEST_CASE("exp_in_range is within 4 ulp in its range") {
    for (const Type type : {f32, f64, f64.line(4)}) {
      const double bound = type == f32 ? 87 : 708;
      Bits given = arguments(type, -bound, bound);
      std::ranges::replace_if(
          given, [&](std::uint64_t bits) { return std::abs(decode(type, bits)) > bound; },
          encode(type, -bound));
      check_function(
          "exp_in_range", type, given, [](const Value& x) { return exp_in_range(x); },
          [](double x) { return std::exp(x); });
    }
  }

  TEST_CASE("fast_exp2 is within 4 ulp") {
    for (const Type type : {f32, f32.line(4), f32.line(16)}) {
      check_function(
          "fast_exp2", type, arguments(type, -155, 130), [](const Value& x) { return fast_exp2(x); },
          [](double x) { return std::exp2(x); }, 0x1p-126);
    }
  }
}

}  // namespace cubefold::test
