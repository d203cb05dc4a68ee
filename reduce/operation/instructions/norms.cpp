// L1 and L2 norms, and LogSumExp. The last two keep a sum beside the scale that it is measured in.
#include <cubefold/reduce/operation/instructions/builtin.h>
#include <cubefold/reduce/operation/instructions/floats.h>
#include <cubefold/reduce/operation/instructions/statistics.h>

#include <numbers>

namespace cubefold {
namespace {

struct L1Norm final : Instruction {
  std::string name() const override { return "l1norm"; }
  Traits traits() const override { return {.is_sum = true}; }
  State identity(Types t) const override { return {constant(t.accumulation, 0)}; }
  State lift(Value x, Value /*index*/) const override { return {abs(x)}; }
  State combine(State a, State b) const override { return {a[0] + b[0]}; }
};

/// The state is a power of two near the largest magnitude, and the sum of the squares of elements over it.
/// Scaling by a power of two is exact, and keeps the squares in range.
struct L2Norm : Instruction {
  std::string name() const override { return "l2norm"; }
  State identity(Types t) const override {
    return {scale_of(constant(t.accumulation, 0)), constant(t.accumulation, 0)};
  }
  State lift(Value x, Value /*index*/) const override {
    return {scale_of(x), square(x * inverse_scale(scale_of(x)))};
  }
  State combine(State a, State b) const override {
    const Value scale = larger_scale(a[0], b[0]);
    return {scale, rescaled(a, scale) + rescaled(b, scale)};
  }
  State finish(State s, Value /*count*/) const override { return {sqrt(s[1]) * s[0]}; }
  Values gradient(const Backward& norm) const override {
    return {norm.elements[0] * select(norm.results[0] == 0, 0, norm.gradients[0] / norm.results[0])};
  }

  /// One scale for a whole tile.
  State step(State s, const Tile& tile) const override {
    const Type type = tile.types.accumulation;
    const Values lines = tile.padded(0);
    const Value scale = larger_scale(s[0], scale_of(lines, type));
    const Value factor = inverse_scale(scale);
    return {scale, rescaled(s, scale) +
                       sum_of_squares(each(lines, [&](const Value& x) { return cast(type, x) * factor; }))};
  }

  static Value square(const Value& x) { return x * x; }
  static Value rescaled(const State& s, const Value& scale) {
    return s[1] * square(s[0] * inverse_scale(scale));
  }
};

struct RootMeanSquare final : L2Norm {
  std::string name() const override { return "rms"; }
  State finish(State s, Value count) const override { return {sqrt(s[1] / cast(s[1].type(), count)) * s[0]}; }
  Values gradient(const Backward& rms) const override {
    return {rms.elements[0] * select(rms.results[0] == 0, 0, rms.gradients[0] / rms.count / rms.results[0])};
  }
};

/// The state is the largest element, and the sum of exp(x - that).
struct LogSumExp : Instruction {
  std::string name() const override { return "logsumexp"; }
  State identity(Types t) const override { return {lowest(t.accumulation), constant(t.accumulation, 0)}; }
  State lift(Value x, Value /*index*/) const override { return {x, constant(x.type(), 1)}; }
  State combine(State a, State b) const override {
    const Value top = max(a[0], b[0]);
    const Value shift = finite(top);
    return {top, fma(a[1], power(a[0] - shift), b[1] * power(b[0] - shift))};
  }
  /// The sum is at least the maximum's own 1, unless that is infinite.
  State finish(State s, Value /*count*/) const override { return {s[0] + log(max(s[1], 1))}; }
  Values gradient(const Backward& all) const override {
    return {all.gradients[0] * exp(all.elements[0] - all.results[0])};
  }

  /// One rescaling for a whole tile, and one exponential for each element.
  State step(State s, const Tile& tile) const override {
    if (!tile.types.input.is_float()) return Instruction::step(s, tile);  // no integer is neutral
    const Type type = tile.types.accumulation;
    const Values lines = tile.padded(lowest(tile.types.input));
    // No GPU has an f64 maximum that minds NaN, and a NaN shows in the sum anyway.
    const auto higher = [](const Value& a, const Value& b) {
      return a.type().scalar() == f64 ? select(a > b, a, b) : max(a, b);
    };
    const Value top = higher(s[0], cast(type, tree(lines, higher)));
    const Value shift = finite(top);
    const Values terms = each(lines, [&](const Value& x) { return power(cast(type, x) - shift); });
    return {top, fma(s[1], power(s[0] - shift), tree(terms, std::plus()))};
  }

  /// Subtracting an infinite maximum from itself would give NaN.
  static Value finite(const Value& x) {
    const Value largest = from_bits(x.type(), highest_bits(x.type()) - 1);
    return min(max(x, -largest), largest);
  }
  /// A term too small to show beside the maximum's 1 may be any such, and so may that of an infinite maximum.
  static Value power(const Value& x) {
    if (x.type().scalar() == f64) return exp_in_range(select(abs(x) > 700, -700, x));
    return x.type().scalar() == f32 ? fast_exp2(x * std::numbers::log2e) : exp(x);
  }
};

class MaxAndSum final : public LogSumExp {
 public:
  explicit MaxAndSum(bool is_rough) : is_rough_(is_rough) {}
  std::string name() const override { return "max_and_sum"; }
  Traits traits() const override { return {.results = {Result::Value, Result::Value}}; }
  /// An infinite maximum makes the sum NaN.
  State finish(State s, Value /*count*/) const override { return {s[0], s[1] + (s[0] - s[0])}; }
  Values gradient(const Backward& both) const override {
    return {both.gradients[1] * exponential(both.elements[0] - both.results[0], is_rough_)};
  }

 private:
  bool is_rough_;
};

/// The state is the largest element, kept finite, the sum of the weights, and that of weight * (largest - x).
class Shortfall final : public Instruction {
 public:
  explicit Shortfall(bool has_weights) : has_weights_(has_weights) {}
  std::string name() const override { return "shortfall"; }
  Traits traits() const override { return {.inputs = has_weights_ ? 2U : 1U}; }
  State identity(Types t) const override {
    return {LogSumExp::finite(lowest(t.accumulation)), constant(t.accumulation, 0),
            constant(t.accumulation, 0)};
  }
  State lift_all(Values x, Value /*index*/) const override {
    const Value top = LogSumExp::finite(x[0]), weight = has_weights_ ? x[1] : constant(top.type(), 1);
    return {top, weight, weight * (top - x[0])};
  }
  State combine(State a, State b) const override {
    const Value top = max(a[0], b[0]);
    return {top, a[1] + b[1], below(a, top) + below(b, top)};
  }
  State finish(State s, Value /*count*/) const override { return {s[2]}; }
  State step(State s, const Tile& tile) const override {
    const Value top = max(s[0], LogSumExp::finite(tree(tile.padded(lowest(tile.types.input)), larger)));
    const Values gaps = each(tile.padded(top), [&](const Value& x) { return top - x; });
    return {top, s[1] + tile.count(top.type().scalar()), below(s, top) + tree(gaps, std::plus())};
  }
  Values gradient(const Backward& all) const override {
    if (!has_weights_) return {-all.gradients[0]};
    return {-all.gradients[0] * all.elements[1], constant(all.count.type(), 0)};
  }

 private:
  static Value below(const State& s, const Value& top) {
    return select(s[1] == 0, s[2], fma(s[1], top - s[0], s[2]));
  }

  bool has_weights_;
};

}  // namespace

const Operation& root_mean_square() { return the_operation<RootMeanSquare>(); }
Operation shortfall(bool has_weights) { return operation_with<Shortfall>(has_weights); }

Value exponential(const Value& x, bool is_rough) {
  return is_rough && x.type() == f32 ? LogSumExp::power(x) : exp(x);
}
Operation max_and_sum(bool is_rough) { return operation_with<MaxAndSum>(is_rough); }

const Operation& ops::l1norm() { return the_operation<L1Norm>(); }
const Operation& ops::l2norm() { return the_operation<L2Norm>(); }
const Operation& ops::logsumexp() { return the_operation<LogSumExp>(); }

}  // namespace cubefold
