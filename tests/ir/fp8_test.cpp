// Conversions to and from fp8, on the host and on devices.
#include <cubefold/ir/text.h>

#include "ir/harness.h"
#include "support/errors.h"

#include <doctest/doctest.h>

#include <cmath>

namespace cubefold::test {
namespace {

constexpr std::array fp8_types{f8e4m3, f8e5m2};
constexpr int cube = 16;

/// Straight from the definitions of the two formats.
double value_of(Type type, int code) {
  const int size = code & 0x7F;
  const int exponent = type == f8e4m3 ? size / 8 : size / 4;
  const double fraction = type == f8e4m3 ? size % 8 / 8.0 : size % 4 / 4.0;
  const int bias = type == f8e4m3 ? 7 : 15;
  double value = exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
  if (type == f8e4m3 && size == 0x7F) value = NAN;
  if (type == f8e5m2 && exponent == 31) value = fraction == 0 ? INFINITY : NAN;
  return code < 0x80 ? value : -value;
}

/// Some f32, and the code that each must round to.
struct Roundings {
  Bits given, due;

  /// Each value, each tie between neighbours with the f32 on both sides of it, and the ends of the range.
  explicit Roundings(Type type) {
    const int top = type == f8e4m3 ? 0x7E : 0x7C;
    for (int code = 0; code < top; ++code) {
      const auto low = static_cast<float>(value_of(type, code));
      const auto tie = static_cast<float>((low + std::min(value_of(type, code + 1), 65536.0)) / 2);
      add(low, code);
      add(std::nextafter(tie, 0.0F), code);
      add(tie, code + code % 2);
      add(std::nextafter(tie, INFINITY), code + 1);
    }
    for (const float large : {448.0F, 464.0F, 465.0F, 480.0F, 600.0F}) {
      if (type == f8e4m3) add(large, top);
    }
    for (const float huge : {65536.0F, 1e30F, 3.4e38F, INFINITY}) add(huge, top);
    for (const float tiny : {1e-45F, 1e-38F, 1e-10F}) add(tiny, 0);
    for (const std::uint64_t nan : {0x7F80'0001U, 0x7FC0'0000U, 0xFFFF'FFFFU}) {
      given.push_back(nan);
      due.push_back(0x7F);
    }
  }

  void add(float value, int code) {
    given.insert(given.end(), {encode(f32, value), encode(f32, -value)});
    due.insert(due.end(), {std::uint64_t(code), std::uint64_t(code | 0x80)});
  }
};

Kernel cast_kernel(Type to, Type from) {
  return trace("cast", CubeDim{cube}, [&] {
    const Value x = input("x", from).load(absolute_pos());
    buffer("y", to.line(from.lanes)).store(absolute_pos(), cast(to, x));
  });
}

Bits cast_on_device(Type to, Type from, Bits given) {
  const std::size_t count = given.size(), cubes = count / cube / from.lanes + 1;
  given.resize(cubes * cube * from.lanes);
  const Memory x = upload(from, given), y = output(to, given.size());
  run(cast_kernel(to, from), cubes, {x.argument(), y.argument()});
  Bits results = download(to, y);
  results.resize(count);
  return results;
}

}  // namespace

TEST_CASE("the host decodes every fp8 code, and rounds to nearest even") {
  for (const Type type : fp8_types) {
    check_equal("decode", f64,
                tabulate(256, [&](std::size_t code) { return encode(f64, decode(type, code)); }),
                tabulate(256, [&](int code) { return encode(f64, value_of(type, code)); }), Nans::Any);
    const Roundings r(type);
    check_equal(
        "encode", type,
        tabulate(r.given.size(), [&](std::size_t i) { return encode(type, decode(f32, r.given[i])); }), r.due,
        Nans::Any);
  }
  CHECK(decode(f8e4m3, lowest_bits(f8e4m3)) == -448);
  CHECK(decode(f8e5m2, highest_bits(f8e5m2) - 1) == 57344);
  CHECK(encode(f8e4m3, 17 + 0x1p-30) == encode(f8e4m3, 16));  // as an f32 it is a tie
}

TEST_CASE("fp8 has no arithmetic") {
  const auto check_refused = [](const std::string& name, Value (*compute)(const Value&)) {
    check_error(ErrorCode::Invalid, {"fp8_test.cpp", name + " does not take f8e5m2", "cast it to f32"},
                [&] { trace("k", CubeDim{1}, [&] { compute(scalar("x", f8e5m2)); }); });
  };
  check_refused("add", [](const Value& x) { return x + 1; });
  check_refused("max", [](const Value& x) { return max(x, x); });
  check_refused("lt", [](const Value& x) { return x < 0; });
}

TEST_CASE("IR text refuses a constant that f8e4m3 would saturate") {
  const auto parse = [](const std::string& number) {
    return parse_kernel("cubefold ir 1\nkernel \"k\" cube_dim 1\n%0 = constant f8e4m3 " + number + "\nend\n");
  };
  CHECK(parse("-448").nodes.at(0).immediate == 0xFE);
  for (const char* number : {"600", "-inf"})
    check_error(ErrorCode::Invalid, {number}, [&] { parse(number); });
}

TEST_SUITE("device") {
  TEST_CASE("every fp8 code is read exactly, and every tie is written to the even one") {
    for (const Type type : fp8_types) {
      const Roundings r(type);
      for (const int lanes : {1, 2, 3, 4, 6, 16}) {
        const Bits codes = tabulate(256, [](std::size_t code) { return code; });
        check_equal("read", f32, cast_on_device(f32, type.line(lanes), codes),
                    tabulate(256, [&](int code) { return encode(f32, value_of(type, code)); }), Nans::Any);
        check_equal("written", type, cast_on_device(type, f32.line(lanes), r.given), r.due, Nans::Any);
      }
    }
  }
}

}  // namespace cubefold::test
