// Runs a kernel as a GPU would, and stops at what a GPU would let pass. docs/dsl.md lists the checks.
#pragma once

#include <cubefold/ir/kernel.h>

#include <cstdint>
#include <memory>
#include <span>

namespace cubefold {

namespace interpreter {
struct Script;
}

/// An argument, and what is known of the memory that it names.
struct CheckedArgument {
  Argument argument;
  /// A flag for each byte of a buffer, 0 until it is written. Null if all of it counts as written.
  std::uint8_t* written = nullptr;
};

/// A decoded kernel. Immutable, so threads may share it.
class Interpreter {
 public:
  // Past these limits a kernel or launch is Unsupported, and a loop is taken to be endless.
  static constexpr std::size_t max_state_bytes = std::size_t{1} << 30;  ///< All that one cube holds at once.
  static constexpr std::uint32_t max_cubes = 1 << 24;
  static constexpr std::uint32_t max_rounds = 1 << 25;

  /// Takes a verified kernel that check_supported accepts for planes of that width.
  Interpreter(const Kernel& kernel, int plane_dim);

  /// Runs the cubes one at a time, in a shuffled order that depends on their number alone. Throws Fault at
  /// the first misstep, naming the kernel, node, cube and unit.
  void run(std::uint32_t cubes, std::span<const CheckedArgument> arguments) const;

 private:
  std::shared_ptr<const interpreter::Script> script_;
};

}  // namespace cubefold
