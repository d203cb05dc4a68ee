// Tunes a kernel that is no reduction, y = 2x + 1, over its line size and cube size. Run it twice: the second
// run finds the record on disk.
#include <cubefold/autotune/tuner.h>
#include <cubefold/ir/dsl.h>

#include <algorithm>
#include <array>
#include <cstdio>

using namespace cubefold;

namespace {

constexpr std::size_t count = 1 << 20;

Candidate affine(int line_size, int cube_size) {
  const auto kernels = [=] {
    return std::vector{trace("affine", CubeDim{cube_size}, [&] {
      const Buffer x = input("x", f32.line(line_size));
      const Buffer y = buffer("y", f32.line(line_size));
      y.store(absolute_pos(), x.load(absolute_pos()) * 2 + 1);
    })};
  };
  const auto launch = [=](Candidate::Programs programs, const Arrays& arrays, Stream stream) {
    programs[0]->launch(count / line_size / cube_size, std::array{arrays.inputs[0], arrays.outputs[0]},
                        stream);
  };
  return {"line" + std::to_string(line_size) + "-cube" + std::to_string(cube_size), kernels, launch};
}

}  // namespace

int main() try {
  Device& device = best_device();
  Contest contest{.inputs = {{f32, count}}, .outputs = {{f32, count}}, .baseline = affine(1, 64)};
  for (const int line_size : {1, 4, 8}) {
    for (const int cube_size : {64, 512}) contest.candidates.push_back(affine(line_size, cube_size));
  }
  // Change the version whenever the kernels change, so that old timings are not used.
  const Tuning tuning = tune(device, {.text = "affine f32 2^20", .version = "1"}, [&] { return contest; });
  for (const Standing& each : tuning.record->candidates) {
    std::printf("%-16s %8.1f us  %s\n", each.name.c_str(), each.median().value_or(0), each.reason.c_str());
  }
  std::printf("%s wins on %s (%s)\n", tuning.record->winner.c_str(), device.info().name.c_str(),
              tuning.from_cache ? "from the cache" : "just tuned");

  // The winner, on data of our own. Its kernel is compiled already.
  const auto winner = std::ranges::find(contest.candidates, tuning.record->winner, &Candidate::name);
  if (winner == contest.candidates.end()) return 1;
  const std::vector<float> threes(count, 3);
  const Memory x(device, std::span(threes));
  const Memory y(device, x.bytes());
  winner->launch(std::array{device.load(winner->trace().front())}, {{x.argument()}, {y.argument()}, {}}, {});
  return y.read<float>() == std::vector<float>(count, 7) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
