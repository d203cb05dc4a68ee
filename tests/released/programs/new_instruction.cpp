// A new instruction, the geometric mean. These lines are all it takes to run on every device and layout.
#include <cubefold/reduce/reduce.h>

#include <cmath>
#include <iostream>
#include <vector>

using namespace cubefold;

namespace {

struct GeometricMean : Instruction {
  std::string name() const override { return "geometric_mean"; }
  State identity(Types t) const override { return {constant(t.accumulation, 0)}; }
  State lift(Value x, Value /*index*/) const override { return {log(x)}; }
  State combine(State a, State b) const override { return {a[0] + b[0]}; }
  State finish(State s, Value count) const override { return {exp(s[0] / cast(s[0].type(), count))}; }
};

}  // namespace

int main() {
  const Operation geometric_mean = make_operation<GeometricMean>();

  Device& device = best_device();
  const std::vector<float> values{1, 4, 16, 64, 256};
  const Memory x(device, std::span(values));
  const Memory y(device, sizeof(float));
  reduce(device, geometric_mean, {x.data(), {f32, {5}}}, {y.data(), {f32, {}}});

  const float mean = y.read<float>()[0];
  std::cout << "geometric mean: " << mean << '\n';
  return std::abs(mean - 16) < 1e-4 ? 0 : 1;
}
