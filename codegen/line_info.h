// Tells LLVM which line of source made each node, for a profiler or a listing. Internal.
#pragma once

#include <cubefold/ir/target.h>

#include <llvm/IR/DebugLoc.h>

#include <vector>

namespace llvm {
class Function;
}

namespace cubefold::codegen {

/// Gives the function a line table, and a location in it for each of the kernel's origins.
std::vector<llvm::DebugLoc> locations_of(const Kernel& kernel, const Target& target, llvm::Function& entry);

}  // namespace cubefold::codegen
