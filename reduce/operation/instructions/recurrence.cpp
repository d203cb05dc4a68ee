// The first-order linear recurrence h = a * h + b.
#include <cubefold/reduce/instruction.h>
#include <cubefold/reduce/operation/instructions/builtin.h>
#include <cubefold/reduce/operations.h>

namespace cubefold {
namespace {

/// The state is the a and the b of one step that does what all its elements do.
struct Recurrence final : Instruction {
  std::string name() const override { return "recurrence"; }
  Traits traits() const override { return {.inputs = 2, .ordered = true}; }
  State identity(Types t) const override {
    return {constant(t.accumulation, 1), constant(t.accumulation, 0)};
  }
  State lift_all(Values x, Value /*index*/) const override {
    return {x[0], select(is_nan(x[0]), x[0], x[1])};
  }
  /// An h of 0 stays 0, even where the product of many a has overflowed.
  State combine(State first, State then) const override {
    return {first[0] * then[0], select(first[1] == 0, then[1], first[1] * then[0] + then[1])};
  }
  State finish(State s, Value /*count*/) const override { return {s[1]}; }
};

}  // namespace

const Operation& ops::recurrence() { return the_operation<Recurrence>(); }

}  // namespace cubefold
