// The assembly of several kernels as one file.
#pragma once

#include <cubefold/ir/target.h>

#include <string>
#include <vector>

namespace cubefold {

/// A text that the target's assembler takes. A kernel whose symbol is taken gets its number before its name.
std::string assembly_of(std::vector<Kernel> kernels, const Target& target);

}  // namespace cubefold
