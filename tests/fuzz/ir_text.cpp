// Text that parses gives a kernel which prints back to itself, and which the simulator runs or stops safely.
#include <cubefold/ir/interpreter/interpreter.h>
#include <cubefold/ir/target.h>
#include <cubefold/ir/text.h>
#include <cubefold/ir/verify.h>

#include "fuzz.h"

#include <algorithm>

namespace cubefold::test {
namespace {

/// The simulator takes seconds to call a loop endless, and to clear the most memory that it allows.
bool is_quick(const Kernel& kernel) {
  std::size_t bytes = array_bytes(kernel, Op::Private);
  for (const Node& node : kernel.nodes) bytes += node.type.bytes();
  return bytes * kernel.cube_dim < (1 << 18) && std::ranges::count(kernel.nodes, Op::Loop, &Node::op) == 0;
}

void simulate(const Kernel& kernel) {
  std::vector<std::vector<std::uint64_t>> buffers;
  std::vector<CheckedArgument> checked;
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    const std::vector<std::uint64_t>& words = buffers.emplace_back(64, i);
    const bool is_scalar = kernel.nodes[i].op == Op::Scalar;
    checked.push_back({is_scalar ? Argument::scalar(i) : Argument::buffer(words.data(), 8 * words.size())});
  }
  try {
    const Target target = parse_target("sim");
    check_supported(kernel, target);
    Interpreter(kernel, target.plane_dim).run(2, checked);
  } catch (const Error& error) {
    require(error.code() == ErrorCode::Fault || error.code() == ErrorCode::Unsupported, error.what());
  }
}

}  // namespace

void fuzz(std::string_view input) {
  const auto kernels = unless_refused([&] { return parse_kernels(input); });
  if (!kernels) return;
  for (const Kernel& kernel : *kernels) {
    require(parse_kernel(to_text(kernel)) == kernel, "a kernel's text gives it back");
    verify(canonicalize(kernel));
    if (is_quick(kernel)) simulate(kernel);
  }
}

}  // namespace cubefold::test
