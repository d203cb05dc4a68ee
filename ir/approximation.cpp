#include <cubefold/ir/approximation.h>
#include <cubefold/ir/fail.h>
#include <cubefold/ir/tracer.h>

#include <cmath>
#include <ranges>

namespace cubefold::approximation {
namespace {

Value widened(std::string_view name, const Value& x, Where where) {
  if (!x.type().is_float() || x.type().is_fp8())
    mistake(where, fmt::format("{} does not take {}: cast it first", name, x.type()));
  return x.type().element_bytes() < 4 ? cast(f32, x, where) : x;
}

}  // namespace

Value on_float(std::string_view name, const Operand& x, Value (*function)(const Value&)) {
  const auto [a] = unify(1, x);
  const Value result = cast(a.type(), function(widened(name, a, x.where)), x.where);
  return Tracer::current(x.where).note_call(name, {&a, 1}, result);
}

Value on_floats(std::string_view name, const Operand& x, const Operand& y,
                Value (*function)(const Value&, const Value&)) {
  const auto [a, b] = unify(1, x, y);
  if (a.type() != b.type())
    mistake(x.where, fmt::format("{} mixes {} and {}: cast one of them", name, a.type(), b.type()));
  const Value first = widened(name, a, x.where);
  const Value result = cast(a.type(), function(first, widened(name, b, y.where)), x.where);
  return Tracer::current(x.where).note_call(name, std::array{a, b}, result);
}

Value polynomial(const Value& x, std::span<const double> terms) {
  Value sum = constant(x.type().scalar(), terms.back());
  for (const double term : terms | std::views::reverse | std::views::drop(1)) sum = fma(sum, x, term);
  return sum;
}

Value is_tiny(const Value& x) { return abs(x) < std::ldexp(1.0, -2 - x.type().format().fraction_bits); }

}  // namespace cubefold::approximation
