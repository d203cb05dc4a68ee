// A kernel of one's own in the DSL. The C++ arguments are comptime, and the lambdas run on the device.
#include <cubefold/ir/dsl.h>
#include <cubefold/ir/text.h>
#include <cubefold/runtime/device.h>

#include <iostream>
#include <vector>

using namespace cubefold;

static Kernel scale(Type type, int line_size) {
  return trace("scale", CubeDim{256}, [&] {
    const Buffer data = buffer("data", type.line(line_size));
    const Value lines = scalar("lines", u32);
    for_range(absolute_pos(), lines, unit_count(), [&](const Value& i) { data.store(i, data.load(i) * 2); });
  });
}

int main() {
  const Kernel kernel = scale(f32, 4);
  std::cout << to_text(kernel);

  Device& device = best_device();
  const std::vector<float> ones(4000, 1);
  const Memory data(device, std::span(ones));
  device.load(kernel)->launch(2, std::vector{data.argument(), Argument::scalar(ones.size() / 4)});
  return data.read<float>() == std::vector<float>(4000, 2) ? 0 : 1;
}
