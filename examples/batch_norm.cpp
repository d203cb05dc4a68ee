// Batch norm in training mode as a fused function, and its backward pass by `derivative`.
#include <cubefold/ir/math.h>
#include <cubefold/reduce/reduce.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <vector>

using namespace cubefold;

namespace {

// The inputs are x as [N, C, H, W], and a weight and a bias as [C, 1, 1]. A row is all of one channel.
// Its mean and its biased variance are saved, so that the backward pass need not work them out again.
Operation batch_norm() {
  const FuseShape shape{.inputs = 3,
                        .outputs = {{.like = 0}, {.is_saved = true}, {.is_saved = true}},
                        .scalars = {{.usual = 1e-5}},
                        .axes = {0, 2, 3}};
  return fuse("batch_norm", shape, [](const Operands& given) {
    const Value &x = given.inputs[0], &weight = given.inputs[1], &bias = given.inputs[2];
    const Value mean = fold(ops::mean(), x), variance = fold(ops::var(), x);
    const Value y = (x - mean) * rsqrt(variance + given.scalars[0]) * weight + bias;
    return Values{y, mean, variance};
  });
}

bool agrees(const char* name, const std::vector<float>& given, const std::vector<float>& due) {
  std::cout << name << ':';
  for (const float value : given) std::cout << ' ' << value;
  std::cout << '\n';
  return std::ranges::equal(given, due, [](float a, float b) { return std::abs(a - b) < 1e-3; });
}

// bf16 cannot hold the mean, 301, so this goes wrong wherever the statistics are rounded to the input's type.
bool normalises_bf16(Device& device, const Operation& function) {
  const auto bits = [](double value) { return static_cast<std::uint16_t>(encode(bf16, value)); };
  const std::array xs{bits(300), bits(302)};
  const std::array<float, 1> one{1}, zero{0};
  const Memory x(device, std::span(xs)), weight(device, std::span(one)), bias(device, std::span(zero));
  const Memory y(device, sizeof xs), mean(device, sizeof one), variance(device, sizeof one);
  const TensorSpec full{bf16, {2, 1, 1, 1}}, affine{f32, {1, 1, 1}}, channels{f32, {1}};
  reduce(device, function,
         std::vector<Tensor>{{x.data(), full}, {weight.data(), affine}, {bias.data(), affine}},
         std::vector<Tensor>{{y.data(), full}, {mean.data(), channels}, {variance.data(), channels}});

  std::vector<float> ys;
  for (const std::uint16_t each : y.read<std::uint16_t>())
    ys.push_back(static_cast<float>(decode(bf16, each)));
  return agrees("y", ys, {-1, 1}) && agrees("mean", mean.read<float>(), {301}) &&
         agrees("variance", variance.read<float>(), {1});
}

// The derivative takes the inputs, then the gradient of y, and then the statistics that were saved.
bool differentiates(Device& device, const Operation& function) {
  // The first channel is 1, 3, 1, 3 and the second 10, 10, 14, 14.
  const std::array<float, 8> xs{1, 3, 10, 10, 1, 3, 14, 14}, dys{1, 0, 0, 0, 0, 0, 0, 2};
  const std::array<float, 2> weights{2, 3}, zeros{0, 0};
  const Memory x(device, std::span(xs)), dy(device, std::span(dys));
  const Memory weight(device, std::span(weights)), bias(device, std::span(zeros));
  const Memory y(device, sizeof xs), mean(device, sizeof weights), variance(device, sizeof weights);
  const Memory dx(device, sizeof xs), dweight(device, sizeof weights), dbias(device, sizeof weights);
  const TensorSpec full{f32, {2, 2, 1, 2}}, channels{f32, {2, 1, 1}}, statistics{f32, {1, 2, 1, 1}};
  const Tensor saved_mean{mean.data(), statistics}, saved_variance{variance.data(), statistics};
  std::vector<Tensor> inputs{{x.data(), full}, {weight.data(), channels}, {bias.data(), channels}};
  reduce(device, function, inputs, std::vector<Tensor>{{y.data(), full}, saved_mean, saved_variance});

  inputs.insert(inputs.end(), {{dy.data(), full}, saved_mean, saved_variance});
  reduce(device, derivative(function), inputs,
         std::vector<Tensor>{{dx.data(), full}, {dweight.data(), channels}, {dbias.data(), channels}});

  return agrees("dx", dx.read<float>(), {1, 0, 0, 0, -1, 0, -1.5, 1.5}) &&
         agrees("dweight", dweight.read<float>(), {-1, 2}) && agrees("dbias", dbias.read<float>(), {1, 2});
}

}  // namespace

int main() {
  Device& device = best_device();
  const Operation function = saving(batch_norm());
  return normalises_bf16(device, function) && differentiates(device, function) ? 0 : 1;
}
