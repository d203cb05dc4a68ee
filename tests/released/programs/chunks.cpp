// chunks.cpp
#include <cubefold/reduce/plugin.h>
#include <cubefold/reduce/reduce.h>

#include <iostream>
using namespace cubefold;

int main() {
  load_plugin("rms.so");
  const Operation rms = find_operation("rms");
  const Operation start = to_states(rms);
  const std::vector<std::vector<float>> chunks{{1, 7, 1}, {}, {7}};

  Device& device = best_device();
  const std::int64_t words = Reduction(device, {start, {{f32, {1}}}}).outputs()[0].shape.back();
  const Memory states(device, chunks.size() * words * sizeof(std::int64_t));
  auto* next = static_cast<std::int64_t*>(states.data());
  for (const std::vector<float>& chunk : chunks) {
    const Memory x(device, std::span(chunk));
    reduce(device, start, {x.data(), {f32, {std::ssize(chunk)}}}, {next, {i64, {words}}});
    device.synchronize();  // before x is freed
    next += words;
  }

  const Memory y(device, sizeof(float));
  reduce(device, finish_states(rms, {f32}), {states.data(), {i64, {std::ssize(chunks), words}}}, {y.data(), {f32, {}}});
  std::cout << "rms: " << y.read<float>()[0] << '\n';
}
