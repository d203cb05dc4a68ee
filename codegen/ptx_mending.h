// Rewrites the forms of PTX that NVIDIA's assembler gets wrong, as of CUDA 13.0. LLVM makes each of them out
// of several forms of its own, so it is its output that is put right.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <string>

namespace cubefold::codegen {

std::string mend_ptx(llvm::StringRef text);

}  // namespace cubefold::codegen
