// The built-in operations on complex elements, each of which comes as its real and its imaginary part.
#include <cubefold/ir/math.h>
#include <cubefold/reduce/operation/graph.h>
#include <cubefold/reduce/operation/instructions/builtin.h>
#include <cubefold/reduce/operation/instructions/floats.h>
#include <cubefold/reduce/operation/instructions/statistics.h>

namespace cubefold {
namespace {

/// Of the numbers at the start of both lists.
Values product(const Values& a, const Values& b) {
  return {a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]};
}

Value magnitude(const Values& z) {
  const Value scale = larger_scale(scale_of(z[0]), scale_of(z[1])), unit = inverse_scale(scale);
  const Value length = sqrt(sum_of_squares({z[0] * unit, z[1] * unit})) * scale;
  return select(is_inf(z[0]) || is_inf(z[1]), highest(length.type()), length);
}

/// The state is a number near the unit circle and a power of two, so that no partial product leaves the
/// range.
struct ComplexProd final : Instruction {
  std::string name() const override { return "prod"; }
  Traits traits() const override { return {.results = {Result::Value, Result::Value}, .inputs = 2}; }
  State identity(Types t) const override {
    return {widened(constant(t.accumulation, 1)), widened(constant(t.accumulation, 0)), constant(i64, 0)};
  }
  State lift_all(Values z, Value /*index*/) const override { return split(each(z, widened)); }
  State combine(State a, State b) const override {
    const State both = split(product(a, b));
    return {both[0], both[1], a[2] + b[2] + both[2]};
  }
  State finish(State s, Value /*count*/) const override {
    return {times_power_of_two(s[0], s[2]), times_power_of_two(s[1], s[2])};
  }

  static State split(const Values& z) {
    const FloatFormat format(z[0].type());
    const Value scale = larger_scale(scale_of(z[0]), scale_of(z[1])), unit = inverse_scale(scale);
    return {z[0] * unit, z[1] * unit, cast(i64, bits_of(scale) >> format.fraction_bits) - format.bias};
  }
};

/// As Recurrence, with two values for each of a and b.
struct ComplexRecurrence final : Instruction {
  std::string name() const override { return "recurrence"; }
  Traits traits() const override {
    return {.results = {Result::Value, Result::Value}, .inputs = 4, .ordered = true};
  }
  State identity(Types t) const override {
    const Value zero = constant(t.accumulation, 0);
    return {constant(t.accumulation, 1), zero, zero, zero};
  }
  State lift_all(Values x, Value /*index*/) const override {
    const Value is_lost = is_nan(x[0]) || is_nan(x[1]), lost = x[0] + x[1];
    return {x[0], x[1], select(is_lost, lost, x[2]), select(is_lost, lost, x[3])};
  }
  State combine(State first, State then) const override {
    const Values kept = product(first.part(2, 2), then);
    const Values h =
        select(first[2] == 0 && first[3] == 0, then.part(2, 2), {kept[0] + then[2], kept[1] + then[3]});
    return joined(product(first, then), h);
  }
  State finish(State s, Value /*count*/) const override { return s.part(2, 2); }
};

Operation part_by_part(const Operation& operation) {
  const auto of_part = [&](int part) {
    return fuse_read(operation, 2, [part](const Values& z) { return z[part]; });
  };
  return together({of_part(0), of_part(1)});
}

Operation joining_parts(const Operation& operation, Value (*join)(const Values&)) {
  return fuse_write(part_by_part(operation), {},
                    [join](const Values& parts, const Values& /*none*/) { return Values{join(parts)}; });
}

}  // namespace

std::optional<ComplexForm> complex_form(const Operation& operation) {
  const auto is = [&](const auto&... others) { return ((&operation.shared() == &others.shared()) || ...); };
  const auto form = [&](bool gives_complex, const std::function<Operation()>& make) {
    return ComplexForm{derived(operation, "complex", [&] { return renamed(make(), operation.name()); }),
                       gives_complex};
  };
  if (is(ops::sum(), ops::mean(), ops::reproducible_sum(), ops::reproducible_mean()))
    return form(true, [&] { return part_by_part(operation); });
  if (is(ops::prod())) return form(true, make_operation<ComplexProd>);
  if (is(ops::recurrence())) return form(true, make_operation<ComplexRecurrence>);
  if (is(ops::l1norm(), ops::maxabs()))
    return form(false, [&] { return fuse_read(operation, 2, magnitude); });
  if (is(ops::l2norm()) || (is_variance(operation) && operation.name() == "std"))
    return form(false, [&] { return joining_parts(operation, magnitude); });
  if (is_variance(operation) && operation.name() == "var")
    return form(false, [&] { return joining_parts(operation, [](const Values& x) { return x[0] + x[1]; }); });
  if (!is(ops::any(), ops::all(), ops::count_nonzero())) return {};
  return form(
      false, [&] { return fuse_read(operation, 2, [](const Values& z) { return z[0] != 0 || z[1] != 0; }); });
}

}  // namespace cubefold
