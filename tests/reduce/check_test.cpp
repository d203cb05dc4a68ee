// What `check` finds only on long inputs, what it asks of ordered instructions, and how it is kept to finite
// data.
#include <cubefold/reduce/check.h>
#include <cubefold/reduce/operations.h>
#include <cubefold/reduce/toolkit.h>

#include <doctest/doctest.h>

#include <algorithm>

namespace cubefold::test {
namespace {

/// A mean that keeps its own count, in a type of the test's choice.
struct CountedMean : Instruction {
  explicit CountedMean(Type count, std::int64_t max_count = INT64_MAX) : count(count), max_count(max_count) {}
  std::string name() const override { return "counted_mean"; }
  Traits traits() const override { return {.max_count = max_count}; }
  State identity(Types t) const override { return {constant(t.accumulation, 0), constant(count, 0)}; }
  State lift(Value x, Value /*index*/) const override { return {x, constant(count, 1)}; }
  State combine(State a, State b) const override { return {a[0] + b[0], a[1] + b[1]}; }
  State finish(State s, Value /*count*/) const override { return {s[0] / cast(s[0].type(), s[1])}; }

  Type count;
  std::int64_t max_count;
};

/// Counts the positive elements in a byte, which wraps.
struct ByteCount : Instruction {
  std::string name() const override { return "byte_count"; }
  Type output_type(Type /*input*/) const override { return u8; }
  State identity(Types /*t*/) const override { return {constant(u8, 0)}; }
  State lift(Value x, Value /*index*/) const override { return {cast(u8, x > 0)}; }
  State combine(State a, State b) const override { return {a[0] + b[0]}; }
};

template <class T, class... Arguments>
doctest::String failure_of(Arguments... arguments) {
  return check(make_operation<T>(arguments...), {f32}).failure.c_str();
}

TEST_CASE("check finds a count that overflows on a long input") {
  CHECK(failure_of<CountedMean>(u16) == doctest::Contains("long inputs fails:\n  32768 copies of ["));
  CHECK(failure_of<CountedMean>(u16) == doctest::Contains("65536 copies finish as inf\n  the u16 at [1]"));
  CHECK(failure_of<CountedMean>(i16) == doctest::Contains("32768 copies finish as -"));
}

TEST_CASE("check passes a count that is wide enough, or whose limit is declared") {
  CHECK(failure_of<CountedMean>(i32) == "");
  CHECK(failure_of<CountedMean>(u16, 65535) == "");
  CHECK(failure_of<CountedMean>(u16, 65536) == doctest::Contains("long inputs fails"));
}

TEST_CASE("check asks an ordered instruction to be associative, and not to commute") {
  // With an infinite factor, the grouping decides whether a recurrence is infinite or NaN.
  for (const Type type : {f32, bf16, f64}) {
    const CheckReport report = check(ops::recurrence(), {type, type}, {.finite = true});
    CHECK(report.failure == "");
    CHECK(std::ranges::count(report.passed, "associativity") == 1);
    CHECK(std::ranges::count(report.passed, "commutativity") == 0);
  }
  /// Halves what came before, however many elements follow it.
  struct Smoothed : Instruction {
    std::string name() const override { return "smoothed"; }
    Traits traits() const override { return {.ordered = true}; }
    State identity(Types t) const override { return {constant(t.accumulation, 0)}; }
    State lift(Value x, Value /*index*/) const override { return {x}; }
    State combine(State a, State b) const override {
      return {select(b[0] == 0, a[0], select(a[0] == 0, b[0], a[0] / 2 + b[0]))};
    }
  };
  CHECK(failure_of<Smoothed>() == doctest::Contains("associativity fails"));
}

TEST_CASE("check passes a value that is meant to wrap") {
  struct Parity : ByteCount {
    Type output_type(Type /*input*/) const override { return boolean; }
    State finish(State s, Value /*count*/) const override { return {(s[0] & 1) != 0}; }
  };
  CHECK(failure_of<ByteCount>() == "");
  CHECK(failure_of<Parity>() == "");
}

TEST_CASE("check finds a tile hook's sum that overflows on a long walk") {
  struct NarrowHook : Instruction {
    std::string name() const override { return "narrow_hook"; }
    State identity(Types t) const override { return {constant(t.accumulation, 0)}; }
    State lift(Value x, Value /*index*/) const override { return {x}; }
    State combine(State a, State b) const override { return {a[0] + b[0]}; }
    State begin(const TileShape& shape) const override { return {constant(u16.line(shape.lanes), 0)}; }
    State step(State s, const Tile& tile) const override {
      return {s[0] + tree(each(tile.padded(0), [](const Value& x) { return cast(u16, x); }), std::plus())};
    }
    State end(State s, const TileShape& shape) const override {
      return {cast(shape.types.accumulation, s[0])};
    }
  };
  const doctest::String failure = check(make_operation<NarrowHook>(), {u8}).failure.c_str();
  CHECK(failure == doctest::Contains("long inputs fails:\n  64 tiles of 128 lines hold copies of ["));
}

TEST_CASE("check can be kept to finite data") {
  struct PlainMax : Instruction {
    std::string name() const override { return "plain_max"; }
    State identity(Types t) const override { return {lowest(t.accumulation)}; }
    State lift(Value x, Value /*index*/) const override { return {x}; }
    State combine(State a, State b) const override { return {select(a[0] > b[0], a[0], b[0])}; }
  };
  CHECK(failure_of<PlainMax>() == doctest::Contains("nan"));
  CHECK(check(make_operation<PlainMax>(), {f32}, {.finite = true}).ok());
  CHECK_FALSE(check(make_operation<CountedMean>(u16), {f32}, {.finite = true}).ok());
}

}  // namespace
}  // namespace cubefold::test
