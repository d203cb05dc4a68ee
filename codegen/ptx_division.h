// Correctly rounded division of f32 for NVIDIA GPUs. Internal.
#pragma once

#include <cubefold/codegen/dialect.h>

namespace cubefold::codegen {

/// Gives what PTX's div.rn.f32 does, for scalars or lines. That instruction makes the driver's assembler load
/// a library of subroutines, which is a quarter of the time that a small kernel takes to compile.
llvm::Value* divide_in_ptx(Builder& builder, llvm::Value* a, llvm::Value* b);

}  // namespace cubefold::codegen
