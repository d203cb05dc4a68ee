// An ordered instruction in exact arithmetic, whose result changes with any element, index, count or order.
#pragma once

#include <cubefold/reduce/instruction.h>
#include <cubefold/reduce/operation.h>

#include "reduce/fused_call.h"

namespace cubefold::test {

/// A polynomial hash modulo 2^32, of elements that are whole numbers.
struct Fingerprint final : Instruction {
  static constexpr std::uint32_t base = 1000003;

  explicit Fingerprint(bool has_index = true) : has_index(has_index) {}

  std::string name() const override { return "fingerprint"; }
  Traits traits() const override { return {.ordered = true}; }
  Type output_type(Type /*input*/) const override { return u32; }
  Type accumulation_type(Type /*input*/, Type /*output*/) const override { return f32; }
  State identity(Types /*t*/) const override { return {constant(u32, 1), constant(u32, 0)}; }
  State lift(Value x, Value index) const override {
    return {constant(u32, base), has_index ? cast(u32, x) + cast(u32, index) * 128 : cast(u32, x)};
  }
  State combine(State a, State b) const override { return {a[0] * b[0], a[1] * b[0] + b[1]}; }
  State finish(State s, Value count) const override { return {s[1] ^ cast(u32, count)}; }

  bool has_index;

  /// The same on the host.
  struct Serial {
    void add(double x, std::int64_t index) {
      hash = hash * base + static_cast<std::uint32_t>(x) + static_cast<std::uint32_t>(index) * 128;
      ++count;
    }
    double result() const { return hash ^ count; }
    std::uint32_t hash = 0, count = 0;
  };
};

inline const Operation& fingerprint() {
  static const Operation operation = make_operation<Fingerprint>();
  return operation;
}

/// From 0 to 100, which every type holds.
inline double small_number(std::int64_t i) { return static_cast<double>(i * 2654435761 % 1000003 % 101); }

}  // namespace cubefold::test
