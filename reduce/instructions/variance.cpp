// Var and Std, by Chan's merging of (count, mean, sum of squared deviations).
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/instructions/builtin.h>

#include <cmath>
#include <limits>

namespace cubefold {
namespace {

class Variance final : public Instruction {
 public:
  Variance(double correction, bool takes_root) : correction_(correction), takes_root_(takes_root) {}
  std::string name() const override { return takes_root_ ? "std" : "var"; }

  State identity(Types t) const override { return State(3, constant(t.accumulation, 0)); }
  /// x - x is 0, or the NaN that an infinity makes of any variance.
  State lift(Value x, Value /*index*/) const override { return {constant(x.type(), 1), x, x - x}; }

  State combine(State a, State b) const override {
    const Value count = a[0] + b[0];
    const Value share = select(a[0] == 0, 1, b[0] * (1 / max(count, 1)));  // a GPU is slow to divide 0
    const Value gap = b[1] - a[1];
    return {count, fma(gap, share, a[1]), fma(gap * (a[0] * share), gap, a[2] + b[2])};
  }

  State finish(State s, Value count) const override {
    const Value freedom = cast(s[2].type(), count) - correction_;
    const Value variance =
        select(freedom > 0 && count > 0, s[2] / freedom, std::numeric_limits<double>::quiet_NaN());
    return {takes_root_ ? sqrt(variance) : variance};
  }

  /// All lanes have one count, so a tile needs its divisions once, not for each element or lane. The mean is
  /// kept as a distance from the first element, a fourth value, since small steps would not move a large one.
  State begin(const TileShape& shape) const override {
    State s = Instruction::begin(shape);
    s[0] = constant(shape.types.accumulation, 0);
    s.push_back(s[1]);
    return s;
  }

  /// Deviations are taken from the tile's first line, which is as near the mean as any, so little cancels.
  State step(State s, const Tile& tile) const override {
    const Type type = tile.types.accumulation;
    const Value pivot = cast(type, tile.lines[0]);
    const Values deviations =
        each(tile.padded(tile.lines[0]), [&](const Value& x) { return cast(type, x) - pivot; });
    const Value count = tile.count(type);
    const Value sum = tree(deviations, std::plus());
    const Value mean = sum * (1 / count);
    const Value origin = select(s[0] == 0, pivot, s[3]);
    State next = combine(s, {count, pivot - origin + mean, fma(-mean, sum, sum_of_squares(deviations))});
    next.push_back(origin);
    return next;
  }

  State end(State s, const TileShape& /*shape*/) const override { return {s[0], s[1] + s[3], s[2]}; }

 private:
  double correction_;
  bool takes_root_;
};

Operation variance(double correction, bool takes_root) {
  if (!std::isfinite(correction))
    invalid("{}: the correction is {}: use a finite number", takes_root ? "std" : "var", correction);
  return operation_with<Variance>(correction, takes_root);
}

}  // namespace

Operation ops::var(double correction) { return variance(correction, false); }
Operation ops::stddev(double correction) { return variance(correction, true); }

}  // namespace cubefold
