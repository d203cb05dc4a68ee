// Message passing on a graph. The edges are grouped by their targets once, and serve every layer.
#include <cubefold/reduce/reduce.h>

#include <array>
#include <cstdint>
#include <iostream>
#include <utility>
#include <vector>

using namespace cubefold;

int main() {
  constexpr std::int64_t nodes = 4, edges = 5, features = 2, layers = 3;
  const std::vector<std::int32_t> sources{0, 2, 1, 3, 2}, targets{1, 0, 2, 1, 1};
  const std::vector<float> strengths{0.5, 1, 2, 0.25, 0.25}, start{1, 10, 2, 20, 4, 40, 8, 80};

  Device& device = best_device();
  const Memory source(device, std::span(sources)), target(device, std::span(targets));
  const Memory strength(device, std::span(strengths));
  const TensorSpec each_edge{i32, {edges}}, each_node{f32, {nodes, features}};

  const Memory positions(device, target.bytes()), offsets(device, (nodes + 1) * sizeof(std::int32_t));
  const Tensor keys{target.data(), each_edge};
  const std::array<Tensor, 2> groups{{{positions.data(), each_edge}, {offsets.data(), {i32, {nodes + 1}}}}};
  reduce(device, ops::group(), {&keys, 1}, groups, {.keys = Keys{nodes}});

  // In a layer, each node takes the weighted sum of the nodes that point to it. No message is ever stored.
  const Options layer{.keys = Keys{.size = nodes, .are_grouped = true}, .gather = true, .weights = true};
  Memory state(device, std::span(start)), next(device, state.bytes());
  for (int i = 0; i < layers; ++i) {
    const std::array<Tensor, 5> inputs{{{state.data(), each_node},
                                        {strength.data(), {f32, {edges}}},
                                        {source.data(), each_edge},
                                        groups[0],
                                        groups[1]}};
    const Tensor output{next.data(), each_node};
    reduce(device, ops::sum(), inputs, {&output, 1}, layer);
    std::swap(state, next);
  }

  const std::vector<float> result = state.read<float>();
  for (std::int64_t node = 0; node < nodes; ++node)
    std::cout << "node " << node << ": " << result[node * features] << ' ' << result[node * features + 1]
              << '\n';
  return result == std::vector<float>{7, 70, 3.75, 37.5, 6, 60, 0, 0} ? 0 : 1;
}
