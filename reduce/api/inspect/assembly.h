// The assembly of several kernels as one file. Internal.
#pragma once

#include <cubefold/ir/target.h>

#include <functional>
#include <string>
#include <vector>

namespace cubefold {

/// Adds comments to one kernel's code, or leaves it as it is.
using Commenter = std::function<std::string(const std::string& code, const Kernel& kernel)>;

/// A text that the target's assembler takes. A kernel whose symbol is taken gets its number before its name.
std::string assembly_of(std::vector<Kernel> kernels, const Target& target, const Commenter& commented);

}  // namespace cubefold
