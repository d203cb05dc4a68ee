// Every lanewise operation and cast, on every pair of edge values, against plain C++.
#include "ir/harness.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

namespace cubefold::test {
namespace {

using Whole = __int128_t;  // holds any integer, and any exact sum or signed product
using Word = std::uint64_t;

Whole whole(Type type, Word bits) {
  const bool negative = type.is_signed() && bits > highest_bits(type);
  return negative ? Whole{bits} - bit_mask(type) - 1 : Whole{bits};
}

/// Three operands that run through all pairs of edge values, and the results computed from them.
class Operands {
 public:
  static constexpr int cube = 32;

  explicit Operands(Type type)
      : type(type),
        edges_(edge_values(type)),
        units_((edges_.size() * edges_.size() / type.lanes / cube + 1) * cube),
        results_(units_) {}

  void check(const std::function<void()>& body) {
    std::vector<Memory> inputs;
    for (int i = 0; i < 3; ++i) {
      inputs.push_back(
          upload(type, tabulate(units_ * type.lanes, [&](std::size_t at) { return at_position(at)[i]; })));
    }
    const Kernel kernel = trace(to_string(type), CubeDim{cube}, [&] {
      a = input("a", type).load(absolute_pos());
      b = input("b", type).load(absolute_pos());
      c = input("c", type).load(absolute_pos());
      body();
    });
    results_.check(kernel, {inputs[0].argument(), inputs[1].argument(), inputs[2].argument()});
  }

  void expect(const std::string& name, const Value& value, const std::function<Word(Word, Word, Word)>& f,
              Nans nans = Nans::Exact) {
    const auto expected = [&](std::size_t unit, std::size_t lane) {
      const auto [x, y, z] = at_position(unit * type.lanes + lane);
      return f(x, y, z);
    };
    results_.expect(name, value, expected, nans);
  }

  void integer(const std::string& name, const Value& value, const std::function<Whole(Whole, Whole)>& f) {
    expect(name, value,
           [&](Word x, Word y, Word) { return static_cast<Word>(f(whole(type, x), whole(type, y))); });
  }

  /// `f` computes in double for f64, and in float for the others.
  template <class F>
  void real(const std::string& name, const Value& value, F f) {
    const auto expected = [&](Word x, Word y, Word z) {
      const double p = decode(type, x), q = decode(type, y), r = decode(type, z);
      if (type.element == Element::F64) return encode(value.type(), f(p, q, r));
      return encode(value.type(), f(static_cast<float>(p), static_cast<float>(q), static_cast<float>(r)));
    };
    expect(name, value, expected, Nans::Any);
  }

  Type type;
  Value a, b, c;

 private:
  std::array<Word, 3> at_position(std::size_t i) const {
    const std::size_t n = edges_.size();
    return {edges_[i % n], edges_[i / n % n], edges_[(i + i / n * 3 + i / n / n) % n]};
  }

  Bits edges_;
  std::size_t units_;
  Results results_;
};

void expect_order_and_logic(Operands& o) {
  const Value &a = o.a, &b = o.b;
  o.integer("min", min(a, b), [](Whole x, Whole y) { return std::min(x, y); });
  o.integer("max", max(a, b), [](Whole x, Whole y) { return std::max(x, y); });
  o.integer("and", a & b, std::bit_and{});
  o.integer("or", a | b, std::bit_or{});
  o.integer("xor", a ^ b, std::bit_xor{});
  o.integer("not", ~a, [](Whole x, Whole) { return -x - 1; });
  o.integer("eq", a == b, std::equal_to{});
  o.integer("ne", a != b, std::not_equal_to{});
  o.integer("lt", a < b, std::less{});
  o.integer("le", a <= b, std::less_equal{});
  o.integer("select", select(a > b, b, a), [](Whole x, Whole y) { return x > y ? y : x; });
}

void expect_integer_arithmetic(Operands& o) {
  const Value &a = o.a, &b = o.b;
  const int width = o.type.element_bits();
  const Word mask = bit_mask(o.type);
  const auto product = [](Whole x, Whole y) {
    return static_cast<__uint128_t>(x) * static_cast<__uint128_t>(y);
  };
  const auto quotient = [](Whole x, Whole y) { return y == 0 ? 0 : x / y; };
  o.integer("add", a + b, std::plus{});
  o.integer("sub", a - b, std::minus{});
  o.integer("mul", a * b, product);
  o.integer("div", a / b, quotient);
  o.integer("rem", a % b, [&](Whole x, Whole y) { return x - quotient(x, y) * y; });
  o.integer("mul_hi", mul_hi(a, b), [&](Whole x, Whole y) { return product(x, y) >> width; });
  o.integer("neg", -a, [](Whole x, Whole) { return -x; });
  o.integer("abs", abs(a), [](Whole x, Whole) { return x < 0 ? -x : x; });
  o.integer("shl", a << b, [&](Whole x, Whole y) { return x << (y & (width - 1)); });
  o.integer("shr", a >> b, [&](Whole x, Whole y) { return x >> (y & (width - 1)); });
  o.expect("count_ones", count_ones(a), [](Word x, Word, Word) { return std::popcount(x); });
  o.expect("leading_zeros", leading_zeros(a), [&](Word x, Word, Word) { return width - std::bit_width(x); });
  // A compiler that sees the operand must not take these for undefined.
  o.integer("div by 0", a / 0, [](Whole, Whole) { return 0; });
  o.integer("rem by 0", a % 0, [](Whole x, Whole) { return x; });
  o.integer("div by all ones", a / from_bits(o.type, mask),
            [&](Whole x, Whole) { return x / whole(o.type, mask); });
  o.integer("shl past the width", a << (width + 1), [](Whole x, Whole) { return x * 2; });
}

template <class T>
T least(T x, T y) {
  if (std::isnan(x) || std::isnan(y)) return NAN;
  if (x == 0 && y == 0) return std::signbit(x) ? x : y;
  return std::min(x, y);
}

void expect_float_arithmetic(Operands& o) {
  const Value &a = o.a, &b = o.b, &c = o.c;
  const Word sign = encode(o.type, -0.0);
  o.real("add", a + b, [](auto x, auto y, auto) { return x + y; });
  o.real("sub", a - b, [](auto x, auto y, auto) { return x - y; });
  o.real("mul", a * b, [](auto x, auto y, auto) { return x * y; });
  o.real("div", a / b, [](auto x, auto y, auto) { return x / y; });
  o.real("min", min(a, b), [](auto x, auto y, auto) { return least(x, y); });
  o.real("max", max(a, b), [](auto x, auto y, auto) { return -least(-x, -y); });
  o.real("fma", fma(a, b, c), [](auto x, auto y, auto z) { return std::fma(x, y, z); });
  o.real("fma is fused", fma(a, b, -1), [](auto x, auto y, auto) { return std::fma(x, y, decltype(x){-1}); });
  o.real("mul and sub are not", a * a - 1,
         [&](auto x, auto, auto) { return decode(o.type, encode(o.type, x * x)) - 1; });
  o.real("sqrt", sqrt(a), [](auto x, auto, auto) { return std::sqrt(x); });
  o.real("floor", floor(a), [](auto x, auto, auto) { return std::floor(x); });
  o.real("eq", a == b, [](auto x, auto y, auto) { return x == y; });
  o.real("ne", a != b, [](auto x, auto y, auto) { return x != y; });
  o.real("lt", a < b, [](auto x, auto y, auto) { return x < y; });
  o.real("le", a <= b, [](auto x, auto y, auto) { return x <= y; });
  o.expect("neg", -a, [&](Word x, Word, Word) { return x ^ sign; }, Nans::Any);
  o.expect("abs", abs(a), [&](Word x, Word, Word) { return x & ~sign; }, Nans::Any);
  o.expect("select", select(c < 1, a, b),
           [&](Word x, Word y, Word z) { return decode(o.type, z) < 1 ? x : y; });
}

Word converted(Type to, Type from, Word bits) {
  if (to.is_bool()) return decode(from, bits) != 0 ? 1 : 0;
  if (!from.is_float()) {
    const Whole value = whole(from, bits);
    if (to == f32) return encode(to, static_cast<float>(value));
    return to.is_float() ? encode(to, static_cast<double>(value)) : static_cast<Word>(value);
  }
  const double value = decode(from, bits);
  if (to.is_float()) return encode(to, value);
  if (std::isnan(value)) return 0;
  const auto truncated = static_cast<Whole>(std::clamp(value, -0x1p100, 0x1p100));
  return static_cast<Word>(std::clamp(truncated, whole(to, lowest_bits(to)), whole(to, highest_bits(to))));
}

}  // namespace

TEST_SUITE("device") {
  TEST_CASE("min and max keep a signalling NaN that meets a value known to be a number") {
    for (const Type type : {f16, bf16, f32, f64}) {
      const std::uint64_t signalling = highest_bits(type) + 1;
      const Memory nans = upload(type, {signalling, signalling});
      Results results(2);
      const Kernel kernel = trace("extremes", CubeDim{2}, [&] {
        const Value nan = input("nans", type).load(unit_pos());
        const Value number = cast(type, cast(i32, unit_pos()) - 1);
        const auto expected = [&](std::size_t, std::size_t) { return signalling; };
        results.expect("min", min(nan, number), expected, Nans::Any);
        results.expect("max", max(number, nan), expected, Nans::Any);
      });
      results.check(kernel, {nans.argument()});
    }
  }

  TEST_CASE("the lowest integer is still negative after neg and abs") {
    for (const Type type : {i8, i16, i32, i64}) {
      const std::uint64_t sign = std::uint64_t{1} << (type.element_bits() - 1);
      const Memory given = upload(type, {sign, sign});
      Results results(2);
      const Kernel kernel = trace("wrapping", CubeDim{2}, [&] {
        const Value x = input("x", type).load(unit_pos());
        for (const Value& wrapped : {-x, abs(x), x * -1, 0 - x}) {
          results.expect("widened", cast(i64, wrapped), [&](std::size_t, std::size_t) { return -sign; });
          results.expect("raised", max(wrapped, 5), [](std::size_t, std::size_t) { return 5; });
        }
      });
      results.check(kernel, {given.argument()});
    }
  }

  TEST_CASE("16-bit lanes beside a constant are right when they are taken apart") {
    for (const Type type : {u16.line(2), i16.line(3), u16.line(5)}) {
      const Bits given = tabulate(4 * type.lanes, [](std::size_t i) { return i; });
      const Memory memory = upload(type, given);
      Results results(4);
      const Kernel kernel = trace("halves", CubeDim{4}, [&] {
        const Value x = input("x", type).load(unit_pos());
        const auto at = [&](std::size_t unit, std::size_t lane) { return given[unit * type.lanes + lane]; };
        results.expect("add", x + 2, [&](std::size_t unit, std::size_t lane) { return at(unit, lane) + 2; });
        results.expect("min", min(x, 3) == 3,
                       [&](std::size_t unit, std::size_t lane) { return at(unit, lane) >= 3; });
        results.expect("max", max(x, 4) == 4,
                       [&](std::size_t unit, std::size_t lane) { return at(unit, lane) <= 4; });
      });
      results.check(kernel, {memory.argument()});
    }
  }

  TEST_CASE("division of f32 rounds as that of f64 does, for any bits and for the hardest divisors") {
    const std::uint32_t cubes = device().info().target.backend == Backend::Ptx ? 1 << 16 : 2;
    const Kernel kernel = trace("divide", CubeDim{64}, [] {
      const Buffer wrong = buffer("wrong", u32);
      const Variable state(cast(u64, absolute_pos()) * 0x9E37'79B9'7F4A'7C15U + 1);
      const auto next = [&] {
        state.set(state.get() * 6'364'136'223'846'793'005U + 1'442'695'040'888'963'407U);
        return cast(u32, state.get() >> 32);
      };
      for_range(0, 1024, 1, [&](const Value& turn) {
        // Some have fractions of nearly all ones or all zeros, and so quotients that are exact or tie.
        const auto operand = [&](const Value& form) {
          const Value bits = next();
          return bitcast(f32,
                         select(form == 1, bits | 0x7F'FFF0, select(form == 2, bits & 0xFF80'0003U, bits)));
        };
        const Value a = operand(turn % 3);
        const Value b = operand(turn / 3 % 3);
        const Value due = cast(f32, cast(f64, a) / cast(f64, b));
        if_(bitcast(u32, a / b) != bitcast(u32, due) && !(is_nan(due) && is_nan(a / b)),
            [&] { wrong.atomic_add(0, 1); });
      });
    });
    const Memory wrong = upload(u32, {0});
    run(kernel, cubes, {wrong.argument()});
    CHECK(download(u32, wrong)[0] == 0);
  }

  TEST_CASE("every lanewise operation and cast has its stated meaning on every type") {
    for (const Type element : element_types) {
      for (const int lanes : lane_counts) {
        Operands o(element.line(lanes));
        o.check([&] {
          if (element.is_float() && !element.is_fp8()) expect_float_arithmetic(o);
          if (!element.is_float()) expect_order_and_logic(o);
          if (element.is_integer()) expect_integer_arithmetic(o);
          for (const Type to : element_types) {
            o.expect(
                "cast to " + to_string(to), cast(to, o.a),
                [&](Word x, Word, Word) { return converted(to, element, x); }, Nans::Any);
          }
        });
      }
    }
  }
}

}  // namespace cubefold::test
