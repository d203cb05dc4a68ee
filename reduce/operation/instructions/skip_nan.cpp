// The forms that skip NaN.
#include <cubefold/reduce/operation/graph.h>
#include <cubefold/reduce/operation/instructions/builtin.h>

#include <limits>

namespace cubefold {
namespace {

/// Integers have no NaN to skip, and take the plain instruction.
class SkipsNan : public Variant {
 public:
  using Variant::Variant;
  std::string name() const override { return "nan" + plain().name(); }
  const Instruction& for_types(Types t) const override { return t.input.is_float() ? *this : plain(); }
};

struct NanMean final : SkipsNan {
  NanMean() : SkipsNan(ops::mean()) {}
  State identity(Types t) const override { return {constant(t.accumulation, 0), constant(u64, 0)}; }
  State lift(Value x, Value /*index*/) const override {
    return {select(is_nan(x), 0, x), cast(u64, !is_nan(x))};
  }
  State combine(State a, State b) const override { return {a[0] + b[0], a[1] + b[1]}; }
  State finish(State s, Value /*count*/) const override { return plain().finish({s[0]}, s[1]); }

  /// A walk is short enough to count in f32, which leaves the integer pipes free.
  State begin(const TileShape& shape) const override {
    return {constant(shape.types.accumulation.line(shape.lanes), 0), constant(f32.line(shape.lanes), 0)};
  }
  State step(State s, const Tile& tile) const override {
    const Values lines = each(tile.padded(std::numeric_limits<double>::quiet_NaN()),
                              [&](const Value& x) { return cast(tile.types.accumulation, x); });
    const Values terms = each(lines, [](const Value& x) { return select(is_nan(x), 0, x); });
    const Values counts = each(lines, [](const Value& x) { return cast(f32, !is_nan(x)); });
    return {s[0] + tree(terms, std::plus()), s[1] + tree(counts, std::plus())};
  }
  State end(State s, const TileShape& /*shape*/) const override { return {s[0], cast(u64, cast(u32, s[1]))}; }
};

/// NaN stands for no element yet.
class NanExtreme final : public SkipsNan {
 public:
  explicit NanExtreme(Direction direction)
      : SkipsNan(direction == Direction::Largest ? ops::max() : ops::min()) {}
  Traits traits() const override { return plain().traits(); }
  State identity(Types t) const override {
    return {constant(t.input, std::numeric_limits<double>::quiet_NaN())};
  }
  State lift(Value x, Value /*index*/) const override { return {x}; }
  State combine(State a, State b) const override {
    return plain().combine(select(is_nan(a[0]), b, a), select(is_nan(b[0]), a, b));
  }
  Values gradient(const Backward& best) const override { return plain().gradient(best); }
};

Operation with_nan_as(double neutral, const Operation& plain) {
  const auto read = [neutral](const Values& x) { return select(is_nan(x[0]), neutral, x[0]); };
  return renamed(fuse_read(plain, 1, read), "nan" + plain.name());
}

Operation with_nan_masked(const Operation& plain) {
  const auto read = [](const Reading& x) { return Values{x.elements[0], !is_nan(x.elements[0])}; };
  return derived(plain, "NaN masked",
                 [&] { return renamed(fuse_read(masked(plain), ReadShape{}, read), "nan" + plain.name()); });
}

}  // namespace

const Operation& ops::nansum() {
  return kept([] { return with_nan_as(0, sum()); });
}
const Operation& ops::nanprod() {
  return kept([] { return with_nan_as(1, prod()); });
}
const Operation& ops::nanargmax() {
  return kept([] { return with_nan_masked(argmax()); });
}
const Operation& ops::nanargmin() {
  return kept([] { return with_nan_masked(argmin()); });
}
Operation ops::nanvar(double correction) { return with_nan_masked(var(correction)); }
Operation ops::nanstd(double correction) { return with_nan_masked(stddev(correction)); }
const Operation& ops::nanmean() { return the_operation<NanMean>(); }
const Operation& ops::nanmax() { return the_operation<NanExtreme, Direction::Largest>(); }
const Operation& ops::nanmin() { return the_operation<NanExtreme, Direction::Smallest>(); }

}  // namespace cubefold
