// The operations of examples/instructions.py in C++, which test_authoring.py holds to the same IR.
#include <cubefold/ir/math.h>
#include <cubefold/reduce/plugin.h>

using namespace cubefold;

namespace {

State numbers(Type type, std::initializer_list<double> values) {
  State state;
  for (const double value : values) state.push_back(constant(type, value));
  return state;
}

struct SkewAndKurtosis : Instruction {
  std::string name() const override { return "SkewAndKurtosis"; }
  Traits traits() const override { return {.results = {Result::Value, Result::Value}}; }
  State identity(Types t) const override { return numbers(t.accumulation, {0, 0, 0, 0, 0}); }
  State lift(Value x, Value /*index*/) const override {
    return joined({constant(x.type(), 1), x}, numbers(x.type(), {0, 0, 0}));
  }
  State combine(State a, State b) const override {
    const Value &m = a[0], &n = b[0];
    const Value d = (b[1] - a[1]) / max(m + n, 1);
    const Value cross = (d * m) * (d * n) * (m + n);
    const Value third = a[3] + b[3] + cross * d * (m - n) + 3 * d * (m * b[2] - n * a[2]);
    const Value fourth =
        a[4] + b[4] + d * d * (cross * (m * m - m * n + n * n) + 6 * (m * m * b[2] + n * n * a[2]));
    return {m + n, a[1] + d * n, a[2] + b[2] + cross, third, fourth + 4 * d * (m * b[3] - n * a[3])};
  }
  State finish(State s, Value elements) const override {
    const Value count = cast(s[0].type(), elements);
    return {s[3] / s[2] * sqrt(count / s[2]), s[4] / s[2] * (count / s[2]) - 3};
  }
};

struct WeightedCovariance : Instruction {
  std::string name() const override { return "WeightedCovariance"; }
  Traits traits() const override { return {.inputs = 3}; }
  State identity(Types t) const override { return numbers(t.accumulation, {0, 0, 0, 0}); }
  State lift_all(Values x, Value /*index*/) const override {
    return {x[2], x[0], x[1], constant(x[0].type(), 0)};
  }
  State combine(State a, State b) const override {
    const Value dx = b[1] - a[1], dy = b[2] - a[2], weight = a[0] + b[0];
    const Value part = select(weight == 0, 0, b[0] / weight);
    return {weight, a[1] + dx * part, a[2] + dy * part, a[3] + b[3] + dx * dy * a[0] * part};
  }
  State finish(State s, Value /*count*/) const override { return {s[3] / s[0]}; }
};

struct Entropy : Instruction {
  std::string name() const override { return "Entropy"; }
  State identity(Types t) const override { return numbers(t.accumulation, {-1e28, 0, 0}); }
  State lift(Value x, Value /*index*/) const override {
    return joined({max(x, -1e28)}, numbers(x.type(), {1, 0}));
  }
  State combine(State a, State b) const override {
    const Value leads = a[0] > b[0];
    const State high = select(leads, a, b), low = select(leads, b, a);
    const Value gap = low[0] - high[0], scale = exp(gap);
    return {high[0], high[1] + low[1] * scale, high[2] + (low[2] + low[1] * gap) * scale};
  }
  State finish(State s, Value /*count*/) const override { return {log(s[1]) - s[2] / s[1]}; }
};

struct Histogram : Instruction {
  std::string name() const override { return "Histogram"; }
  Traits traits() const override { return {.inputs = 2}; }
  Type output_type(Type /*input*/) const override { return i64; }
  State identity(Types /*t*/) const override { return {constant(i64, 0)}; }
  State lift_all(Values x, Value /*index*/) const override { return {cast(i64, floor(x[0] * 256) == x[1])}; }
  State combine(State a, State b) const override { return {a[0] + b[0]}; }
};

struct Affine : Instruction {
  std::string name() const override { return "Affine"; }
  Traits traits() const override { return {.inputs = 2, .ordered = true}; }
  State identity(Types t) const override { return numbers(t.accumulation, {1, 0}); }
  State lift_all(Values x, Value /*index*/) const override { return x; }
  State combine(State first, State then) const override {
    return {first[0] * then[0], first[1] * then[0] + then[1]};
  }
  State finish(State s, Value /*count*/) const override { return {s[1]}; }
};

Values gated_rms_norm(const Operands& given) {
  const Value& gate = given.inputs[1];
  const Value product = given.inputs[0] * gate;
  const Value is_positive = gate >= 0, small = exp(select(is_positive, -gate, gate));
  const Value above = select(is_positive, 1, small), gated = product * (above / (1 + small));
  return {gated * rsqrt(fold(ops::mean(), gated * gated) + given.scalars[0]) * given.inputs[2]};
}

}  // namespace

extern "C" void cubefold_plugin() {
  register_operation(make_operation<SkewAndKurtosis>());
  register_operation(make_operation<WeightedCovariance>());
  register_operation(make_operation<Entropy>());
  register_operation(for_each_entry(make_operation<Histogram>(), 256));
  register_operation(make_operation<Affine>());
  register_operation(fuse("gated_rms_norm", {.inputs = 3, .scalars = {{}}}, gated_rms_norm));
}
