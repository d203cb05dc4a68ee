// Var and Std, by Chan's merging of counts, means and sums of squared deviations.
//
// A mean is kept in two parts, a centre and a small rest, since one float would lose the deviations of
// elements that lie close together. All are in units of a power of two near the largest element, so squares
// stay in range.
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/fuse.h>
#include <cubefold/reduce/operation/graph.h>
#include <cubefold/reduce/operation/instructions/builtin.h>
#include <cubefold/reduce/operation/instructions/floats.h>
#include <cubefold/reduce/operation/instructions/statistics.h>

#include <bit>
#include <cmath>
#include <limits>

namespace cubefold {
namespace {

/// Names the values of a state.
struct Moments {
  Value count, scale, centre, rest, squares;

  static Moments of(const State& s) { return {s[0], s[1], s[2], s[3], s[4]}; }

  Moments in_units_of(const Value& larger) const {
    const Value ratio = scale * inverse_scale(larger);
    return {count, larger, centre * ratio, rest * ratio, squares * ratio * ratio};
  }
};

/// A GPU is slow to divide by 0.
Value reciprocal(const Value& count) { return 1 / max(count, 1); }

class Variance : public Instruction {
 public:
  Variance(double correction, bool takes_root) : correction_(correction), takes_root_(takes_root) {}

  std::string name() const override { return takes_root_ ? "std" : "var"; }
  State identity(Types t) const override {
    const Value zero = widened(constant(t.accumulation, 0));
    return {zero, scale_of(zero), zero, zero, zero};
  }
  /// x - x is 0, or the NaN that an infinity makes of any variance.
  State lift(Value element, Value /*index*/) const override {
    const Value x = widened(element);
    const Value scale = scale_of(x);
    return {constant(x.type(), 1), scale, x * inverse_scale(scale), constant(x.type(), 0), x - x};
  }

  /// The mean moves from that of the more elements, so that a far outlier does not round it away.
  State combine(State first, State second) const override {
    const Value scale = larger_scale(first[1], second[1]);
    const Moments a = Moments::of(first).in_units_of(scale);
    const Moments b = Moments::of(second).in_units_of(scale);
    const Value count = a.count + b.count;
    const Value gap = (b.centre - a.centre) + (b.rest - a.rest);
    const Value each = gap * reciprocal(count);
    const Value from_a = a.count >= b.count;
    const Value start = select(from_a, a.centre, b.centre);
    const Value move = fma(each, select(from_a, b.count, -a.count), select(from_a, a.rest, b.rest));
    const Value centre = start + move;
    return {count, scale, centre, move - (centre - start),
            fma(each * a.count, gap * b.count, a.squares + b.squares)};
  }

  State finish(State s, Value count) const override { return finish_as(s[0].type(), s, count); }
  State finish_as(Type output, State s, Value count) const override {
    const Moments all = Moments::of(s);
    const Value freedom = cast(all.squares.type(), count) - correction_;
    const Value variance =
        select(freedom > 0 && count > 0, all.squares / freedom, std::numeric_limits<double>::quiet_NaN());
    const Type type = output == f64 ? f64 : variance.type();
    const Value scale = cast(type, all.scale);
    return {takes_root_ ? cast(type, sqrt(variance)) * scale : cast(type, variance) * scale * scale};
  }

  Values gradient(const Backward& all) const override {
    const Values mean = folds(mean_and_deviation(), all.elements);
    const Value& result = all.results[0];
    const Value slope = takes_root_ ? select(result == 0, 0, 1 / result) : constant(result.type(), 2);
    return {half_from_mean(all.elements[0], mean) *
            (2 * all.gradients[0] * slope / (all.count - correction_))};
  }

  // In the hook, `rest` and `squares` are the sums of the deviations from the centre and of their squares.
  // All lanes have one count, so a tile needs one division.
  State begin(const TileShape& shape) const override {
    State s = Instruction::begin(shape);
    s[0] = identity(shape.types)[0];
    return s;
  }

  State step(State s, const Tile& tile) const override {
    const Type type = s[0].type();
    const Values lines = tile.padded(tile.lines[0]);
    const Moments before = Moments::of(s).in_units_of(larger_scale(s[1], scale_of(lines, type)));
    const Value unit = inverse_scale(before.scale);

    // The first tile has no centre yet. The mean of an eighth of it is near enough for little to cancel.
    const std::size_t few = std::bit_ceil(lines.size() / 8);
    const Values scaled = each(lines.part(0, few), [&](const Value& x) { return cast(type, x) * unit; });
    const Value centre = select(before.count == 0, tree(scaled, std::plus()) * (1.0 / few), before.centre);

    Values deviations;
    for (int i = 0; i < tile.size; ++i)
      deviations.push_back(select(tile.valid[i], fma(cast(type, lines[i]), unit, -centre), 0));
    const Value count = before.count + tile.count(type);
    const Value sum = before.rest + tree(deviations, std::plus());
    const Value squares = before.squares + sum_of_squares(deviations);

    const Value mean = fma(sum, 1 / count, centre);
    const Value back = centre - mean;
    const Value rest = fma(back, count, sum);
    return {count, before.scale, mean, rest, fma(back, sum + rest, squares)};
  }

  State end(State s, const TileShape& /*shape*/) const override {
    const Moments sums = Moments::of(s);
    const Value rest = sums.rest * reciprocal(sums.count);
    return {sums.count, sums.scale, sums.centre, rest, fma(-rest, sums.rest, sums.squares)};
  }

 private:
  double correction_;
  bool takes_root_;
};

struct MeanAndDeviation final : Variance {
  MeanAndDeviation() : Variance(0, true) {}
  std::string name() const override { return "mean_and_deviation"; }
  Traits traits() const override { return {.results = std::vector(3, Result::Value)}; }
  State finish_as(Type output, State s, Value count) const override {
    const Moments all = Moments::of(s);
    return {all.centre * all.scale, all.rest * all.scale, Variance::finish_as(output, s, count)[0]};
  }
  /// The centre counts as a constant, so the rest has all of the mean's gradient.
  Values gradient(const Backward& all) const override {
    const Value& deviation = all.results[2];
    const Value slope = select(deviation == 0, 0, all.gradients[2] / deviation / all.count);
    return {fma(half_from_mean(all.elements[0], all.results), 2 * slope, all.gradients[1] / all.count)};
  }
};

Operation variance(double correction, bool takes_root) {
  if (!std::isfinite(correction))
    invalid("{}: the correction is {}: use a finite number", takes_root ? "std" : "var", correction);
  return operation_with<Variance>(correction, takes_root);
}

}  // namespace

Value half_from_mean(const Value& x, const Values& results) {
  return fma(x, 0.5, results[0] * -0.5) - results[1] * 0.5;
}
bool is_variance(const Operation& operation) {
  const Graph& graph = graph_of(operation);
  return graph.steps.size() == 1 && graph.output_count() == 1 && !graph.gives_states &&
         !graph.takes_states() && dynamic_cast<const Variance*>(graph.steps[0].instruction.get()) != nullptr;
}
const Operation& mean_and_deviation() { return the_operation<MeanAndDeviation>(); }

Operation ops::var(double correction) { return variance(correction, false); }
Operation ops::stddev(double correction) { return variance(correction, true); }

}  // namespace cubefold
