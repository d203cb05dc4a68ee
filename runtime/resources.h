// What a compiled kernel takes of its device, and an NVIDIA GPU's machine code. Internal.
#pragma once

#include <cubefold/codegen/compile.h>

#include <optional>
#include <string>

namespace cubefold {

struct Resources {
  std::string witness;       ///< Who gave the figures: "ptxas", or "the driver of cuda:0".
  int registers = 0;         ///< Of each unit. A CPU's are not counted.
  int scalar_registers = 0;  ///< Of each plane, on an AMD GPU.
  /// The memory in which each unit keeps what its registers do not hold. On a GPU, that includes the private
  /// arrays that are indexed at run time.
  std::size_t spilled_bytes = 0;
  std::size_t shared_bytes = 0;  ///< Of each cube.
  /// How many units of this kernel fit on a multiprocessor, and how many of any. Both are 0 on a CPU.
  int resident_units = 0, most_units = 0;

  double occupancy() const { return static_cast<double>(resident_units) / most_units; }
};

// For an NVIDIA target, both ask the driver if this machine has such a GPU, and else ptxas. They throw
// Unsupported if it has neither.
Resources resources_of(const Kernel& kernel, const Target& target);
std::string sass_of(const Kernel& kernel, const Target& target, Notes notes = Notes::None);

/// How many units fit on a multiprocessor of an NVIDIA target, given the registers and the shared memory.
void work_out_occupancy(Resources& resources, int cube_dim, const Target& target);

}  // namespace cubefold
