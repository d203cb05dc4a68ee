// Runs NVIDIA's assembler and disassembler, which only inspection needs. Each is looked for on the PATH, and
// then in $CUDA_HOME/bin, or without that variable in /usr/local/cuda/bin. Internal.
#pragma once

#include <cubefold/codegen/compile.h>

namespace cubefold {

struct Assembled {
  std::string cubin;
  std::string report;  ///< What `ptxas --verbose` prints.
};

// Each throws Unsupported if its program is not installed, and Device if that fails.
Assembled run_ptxas(const Kernel& kernel, const Target& target, Notes notes);
std::string run_nvdisasm(const std::string& cubin, Notes notes);

}  // namespace cubefold
