// Rules for the cumulative operators.
#include <cubefold/reduce/toolkit.h>

#include "call.h"

namespace cubefold::python::aten {
namespace {

/// An extreme and its index. In cummax and cummin, unlike anywhere else, the last of equal elements wins, and
/// so does the last NaN.
class LastExtreme : public Instruction {
 public:
  explicit LastExtreme(Direction direction) : direction_(direction) {}

  std::string name() const override { return direction_ == Direction::Largest ? "last_max" : "last_min"; }
  Traits traits() const override {
    return {.results = {Result::Value, Result::Index}, .keeps_input_type = true};
  }
  State identity(Types t) const override { return {worst(direction_, t.accumulation), constant(t.index, 0)}; }
  State lift(Value x, Value index) const override { return {x, index}; }
  State combine(State a, State b) const override {
    const Value takes_b = select(b[1] > a[1], is_as_good(b[0], a[0]), !is_as_good(a[0], b[0]));
    return {select(takes_b, b[0], a[0]), select(takes_b, b[1], a[1])};
  }

 private:
  Value is_as_good(const Value& x, const Value& other) const {
    const Value is_ordered_so = direction_ == Direction::Largest ? x >= other : x <= other;
    return x.type().is_float() ? is_ordered_so || is_nan(x) : is_ordered_so;
  }

  Direction direction_;
};

Options scan_along(const Array& x, std::int64_t dim) {
  return {.axes = Axes{axis_of(x, dim)}, .scan = Scan{}};
}

Results running_total(const Operation& operation, const Call& call, const Array& x, std::int64_t dim,
                      std::optional<Type> dtype) {
  const Type type = dtype.value_or(x.type().is_float() ? x.type() : i64);
  if (type.is_bool()) return {};
  const Array elements = call.elements_as(x, type), y = call.empty(type, x.shape());
  call.run(operation, {elements}, {y}, scan_along(x, dim));
  return {y};
}

Results logcumsumexp(const Call& call, const Array& x, std::int64_t dim) {
  return x.type().is_float() ? running_total(ops::logsumexp(), call, x, dim, {}) : Results();
}

Results running_extreme(const Operation& operation, const Call& call, const Array& x, std::int64_t dim) {
  if (x.type().is_bool()) return {};
  const Array values = call.empty(x.type(), x.shape()), indices = call.empty(i64, x.shape());
  call.run(operation, {x}, {values, indices}, scan_along(x, dim));
  return {values, indices};
}

}  // namespace

Rules scan_rules() {
  return {
      {"cumsum", "out", with(running_total, ops::sum())},
      {"cumprod", "out", with(running_total, ops::prod())},
      {"_logcumsumexp", "out", logcumsumexp},
      for_gpus({"cummax", "out", with(running_extreme, make_operation<LastExtreme>(Direction::Largest))}),
      for_gpus({"cummin", "out", with(running_extreme, make_operation<LastExtreme>(Direction::Smallest))}),
  };
}

}  // namespace cubefold::python::aten
