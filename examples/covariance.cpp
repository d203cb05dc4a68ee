// An instruction of three inputs: a weighted covariance that a large mean does not spoil.
#include <cubefold/reduce/reduce.h>

#include <array>
#include <cmath>
#include <iostream>

using namespace cubefold;

namespace {

// The state is the total weight, the two means, and the weighted sum of the products of the deviations.
struct WeightedCovariance : Instruction {
  std::string name() const override { return "weighted_covariance"; }
  Traits traits() const override { return {.inputs = 3}; }
  State identity(Types t) const override { return State(4, constant(t.accumulation, 0)); }
  State lift_all(Values in, Value /*index*/) const override {
    return {in[2], in[0], in[1], constant(in[0].type(), 0)};
  }
  State combine(State a, State b) const override {
    const Value weight = a[0] + b[0], share = select(weight == 0, 0, b[0] / weight);
    const Value dx = b[1] - a[1], dy = b[2] - a[2];
    return {weight, a[1] + dx * share, a[2] + dy * share, a[3] + b[3] + dx * dy * a[0] * share};
  }
  State finish(State s, Value /*count*/) const override { return {s[3] / s[0]}; }
};

}  // namespace

int main() {
  Device& device = best_device();
  const std::array<float, 3> xs{10001, 10002, 10003}, ys{5006, 5004, 5002}, weights{1, 2, 1};
  const Memory x(device, std::span(xs)), y(device, std::span(ys)), w(device, std::span(weights));
  const Memory result(device, sizeof(float));
  const TensorSpec three{f32, {3}};
  const std::array<Tensor, 3> inputs{{{x.data(), three}, {y.data(), three}, {w.data(), three}}};
  const std::array<Tensor, 1> outputs{{{result.data(), {f32, {}}}}};
  reduce(device, make_operation<WeightedCovariance>(), inputs, outputs);

  const float covariance = result.read<float>()[0];
  std::cout << "weighted covariance: " << covariance << '\n';
  return std::abs(covariance + 1) < 1e-2 ? 0 : 1;
}
