// Random kernels, compiled, against the interpreter. docs/testing.md says how to run many.
#include <cubefold/codegen/compile.h>
#include <cubefold/ir/interpreter/interpreter.h>
#include <cubefold/ir/text.h>

#include "ir/harness.h"
#include "ir/random_kernel.h"
#include "support/patterns.h"
#include "support/seeds.h"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace cubefold::test {
namespace {

constexpr std::uint32_t cubes = 3;
using Bytes = std::vector<std::byte>;

/// Edge values, small numbers and any bits, for each of the kernel's buffers.
std::vector<Bytes> random_buffers(const Kernel& kernel, std::uint64_t seed) {
  Random random(seed);
  std::vector<Bytes> buffers;
  for (const Node& parameter : std::span(kernel.nodes).first(kernel.parameters.size())) {
    const Type type = parameter.type.scalar();
    const Bits edges = edge_values(type);
    Bytes& bytes = buffers.emplace_back(std::size_t{cubes} * kernel.cube_dim * parameter.type.bytes());
    for (std::size_t at = 0; at < bytes.size(); at += type.bytes()) {
      const std::array choices{random.pick(edges), encode(type, 9 * random.real()), random.bits()};
      const std::uint64_t bits = random.pick(choices);
      std::memcpy(&bytes[at], &bits, type.bytes());
    }
  }
  return buffers;
}

Bits elements_of(Type type, const Bytes& bytes) {
  Bits elements(bytes.size() / type.bytes());
  for (std::size_t i = 0; i < elements.size(); ++i)
    std::memcpy(&elements[i], &bytes[i * type.bytes()], type.bytes());
  return elements;
}

void check_agrees(Device& on, const Kernel& kernel, std::vector<Bytes> buffers) {
  std::vector<Memory> memories;
  std::vector<Argument> arguments;
  std::vector<CheckedArgument> checked;
  for (Bytes& bytes : buffers) {
    arguments.push_back(memories.emplace_back(on, std::span(bytes)).argument());
    checked.push_back({Argument::buffer(bytes.data(), bytes.size())});
  }
  Interpreter(kernel, on.info().target.plane_dim).run(cubes, checked);
  on.load(kernel)->launch(cubes, arguments);
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const Type type = kernel.nodes[i].type.scalar();
    const Bytes actual = memories[i].read<std::byte>();
    if (actual == buffers[i]) continue;
    check_equal(fmt::format("buffer %{} on {}", i, on.info().name), type, elements_of(type, actual),
                elements_of(type, buffers[i]), Nans::Any);
  }
}

TEST_CASE("random kernels have every operation whose result is fixed") {
  std::vector<Op> seen{Op::Scalar, Op::FastExp2, Op::PlaneBarrier};
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    for (const Node& node : random_kernel(seed, parse_target("sim")).nodes) seen.push_back(node.op);
  }
  for (const OpInfo& op : all_ops())
    CHECK_MESSAGE(std::ranges::find(seen, op.op) != seen.end(), std::string(op.name));
}

TEST_CASE("random kernels agree with the interpreter" * doctest::test_suite("device")) {
  const Target& target = device().info().target;
  Device& cpu = open_device("cpu");
  for_seeds("kernels", 20, [&](std::uint64_t seed) {
    const Kernel kernel = random_kernel(seed, target);
    CHECK(parse_kernel(to_text(kernel)) == kernel);
    const std::vector<Bytes> buffers = random_buffers(kernel, seed);
    check_agrees(device(), kernel, buffers);
    if (target.is_gpu() && std::ranges::count(kernel.nodes, Op::CubeBarrier, &Node::op) == 0)
      check_agrees(cpu, kernel, buffers);
    // The simulator stands for a GPU, whose compiler must at least take the kernel.
    if (target.backend == Backend::Interpreter)
      CHECK(!compile(kernel, parse_target(target.plane_dim == 32 ? "sm_90" : "gfx942")).empty());
  });
}

}  // namespace
}  // namespace cubefold::test
