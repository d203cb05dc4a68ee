// Two scans: the running sums of each row of a matrix, and its exponential moving averages as a recurrence.
#include <cubefold/reduce/reduce.h>

#include <array>
#include <iostream>
#include <vector>

using namespace cubefold;

int main() {
  Device& device = best_device();
  const std::vector<float> matrix{8, 4, 2, 16, 0, 0}, half{0.5F};
  const Memory x(device, std::span(matrix)), decay(device, std::span(half));
  const Memory y(device, x.bytes());
  const TensorSpec spec{f32, {2, 3}};
  const Options along_rows{.axes = Axes{1}, .scan = Scan{}};

  reduce(device, ops::sum(), {x.data(), spec}, {y.data(), spec}, along_rows);
  const std::vector<float> sums = y.read<float>();
  std::cout << "running sums: " << sums[0] << ' ' << sums[1] << ' ' << sums[2] << '\n';

  // h = decay * h + (1 - decay) * x. The decay broadcasts, and the averages take the place of x.
  const Operation average = fuse_read(ops::recurrence(), {.inputs = 2}, [](const Reading& read) {
    return Values{read.elements[1], (1 - read.elements[1]) * read.elements[0]};
  });
  const std::array<Tensor, 2> inputs{{{x.data(), spec}, {decay.data(), {f32, {}}}}};
  reduce(device, average, inputs, std::span(inputs).first(1), along_rows);
  const std::vector<float> averages = x.read<float>();
  std::cout << "moving averages: " << averages[0] << ' ' << averages[1] << ' ' << averages[2] << '\n';

  const std::vector<float> right_sums{8, 12, 14, 16, 16, 16}, right_averages{4, 4, 3, 8, 4, 2};
  return sums == right_sums && averages == right_averages ? 0 : 1;
}
