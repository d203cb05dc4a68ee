#include <cubefold/ir/dsl.h>
#include <cubefold/runtime/speeds.h>
#include <cubefold/runtime/streaming.h>

#include <algorithm>
#include <limits>

namespace cubefold {
namespace {

constexpr std::size_t calls = 7;
/// More chains of multiplications hide more of their latency, and fewer stay in a CPU's registers.
constexpr int chains = 6;
constexpr int links = 8;  ///< Of each chain, in one step of the loop.

Kernel multiplying_kernel(int cube_dim, int lanes) {
  return trace("multiply", CubeDim{cube_dim}, [&] {
    const Value steps = scalar("steps", u32);
    const Buffer never = buffer("never", f32.line(lanes));
    std::vector<Variable> products;
    for (int i = 0; i < chains; ++i) products.emplace_back(splat(cast(f32, absolute_pos() + (i + 1)), lanes));
    for_range(0, steps, 1, [&](const Value& /*step*/) {
      for (int link = 0; link < links; ++link) {
        for (const Variable& product : products) product.set(product.get() * product.get());
      }
    });
    Value sum = products[0].get();
    for (int i = 1; i < chains; ++i) sum = sum + products[i].get();
    if_(lane(sum, 0) < 0, [&] { never.store(0, sum); });
  });
}

double operations_per_microsecond(Device& device, const Memory& memory) {
  const Target& target = device.info().target;
  const int lanes = target.is_gpu() ? 1 : target.line_bytes / f32.bytes();
  const int cube_dim = target.is_gpu() ? 256 : 1;
  // A CPU shares a launch of fewer cubes among its threads only if it has much memory to read.
  const std::uint32_t cubes = target.is_gpu() ? 8 * device.info().multiprocessors : 4096;
  const std::uint32_t steps = target.backend == Backend::Interpreter ? 1 : 256;
  const auto program = device.load(multiplying_kernel(cube_dim, lanes));
  const std::array arguments{Argument::scalar(steps), memory.argument()};
  const std::vector<double> times =
      device.time(3, [](std::size_t) {}, [&](std::size_t) { program->launch(cubes, arguments); });
  return static_cast<double>(cubes) * cube_dim * lanes * steps * chains * links / std::ranges::min(times);
}

}  // namespace

Speeds measure_speeds(Device& device, std::size_t bytes) {
  const auto line = static_cast<std::size_t>(device.info().target.line_bytes);
  const Memory data(device, (bytes + line - 1) / line * line);
  device.fill(data.data(), 0x5A, data.bytes());
  const CacheEmptier emptier(device);
  const auto time_to_read = [&](const StreamingShape& shape, std::size_t how_many) {
    const StreamingRead read(device, shape);
    return cold_time(device, emptier, [&] { read.run(data.data(), how_many); }, calls);
  };
  const std::vector<StreamingShape> shapes = streaming_shapes(device.info());
  Speeds speeds{.read_microseconds = std::numeric_limits<double>::infinity(),
                .launch_microseconds = time_to_read(shapes[0], line),
                .operations_per_microsecond = operations_per_microsecond(device, data)};
  for (const StreamingShape& shape : shapes)
    speeds.read_microseconds = std::min(speeds.read_microseconds, time_to_read(shape, data.bytes()));
  return speeds;
}

}  // namespace cubefold
