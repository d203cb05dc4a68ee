// All that differs between the versions of LLVM that we build with, 19 to 22. Internal.
#pragma once

#include <llvm/Config/llvm-config.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/OptBisect.h>
#include <llvm/TargetParser/Triple.h>

namespace cubefold::codegen {

/// For an intrinsic that has no overloads.
inline llvm::CallInst* call(llvm::IRBuilderBase& b, llvm::Intrinsic::ID id,
                            llvm::ArrayRef<llvm::Value*> arguments = {}) {
  return b.CreateIntrinsic(id, llvm::ArrayRef<llvm::Type*>(), arguments);
}

#if LLVM_VERSION_MAJOR >= 22
inline constexpr llvm::Intrinsic::ID ptx_fast_exp2 = llvm::Intrinsic::nvvm_ex2_approx_ftz;
/// As createMCSubtargetInfo takes it.
inline llvm::Triple as_subtarget_argument(const std::string& triple) { return llvm::Triple(triple); }

/// In this version two passes take over half the time of a long kernel, and NVIDIA's assembler does their
/// work again.
inline void skip_slow_ptx_passes(llvm::LLVMContext& context) {
  struct Gate final : llvm::OptPassGate {
    bool isEnabled() const override { return true; }
    bool shouldRunPass(llvm::StringRef pass, llvm::StringRef /*unit*/) const override {
      return pass != "slsr" && pass != "nary-reassociate";
    }
  };
  static Gate gate;
  context.setOptPassGate(gate);
}
#else
inline void skip_slow_ptx_passes(llvm::LLVMContext& /*context*/) {}
inline constexpr llvm::Intrinsic::ID ptx_fast_exp2 = llvm::Intrinsic::nvvm_ex2_approx_ftz_f;
inline std::string as_subtarget_argument(const std::string& triple) { return triple; }
#endif

#if LLVM_VERSION_MAJOR >= 21

/// As modules and target machines take it.
inline llvm::Triple as_argument(const llvm::Triple& triple) { return triple; }

inline void ptx_cube_barrier(llvm::IRBuilderBase& b) {
  call(b, llvm::Intrinsic::nvvm_barrier_cta_sync_aligned_all, {b.getInt32(0)});
}

/// The units in a cube, and how many cubes must fit on a multiprocessor.
inline void set_ptx_bounds(llvm::Function& entry, int units, int cubes) {
  entry.addFnAttr("nvvm.reqntid", std::to_string(units));
  entry.addFnAttr("nvvm.minctasm", std::to_string(cubes));
}

#else

inline std::string as_argument(const llvm::Triple& triple) { return triple.str(); }

inline void ptx_cube_barrier(llvm::IRBuilderBase& b) { call(b, llvm::Intrinsic::nvvm_barrier0); }

inline void set_ptx_bounds(llvm::Function& entry, int units, int cubes) {
  llvm::IRBuilder<> b(entry.getContext());
  for (const auto& [name, value] : {std::pair("kernel", 1), {"reqntidx", units}, {"minctasm", cubes}}) {
    entry.getParent()
        ->getOrInsertNamedMetadata("nvvm.annotations")
        ->addOperand(llvm::MDNode::get(
            b.getContext(), {llvm::ValueAsMetadata::get(&entry), llvm::MDString::get(b.getContext(), name),
                             llvm::ValueAsMetadata::get(b.getInt32(value))}));
  }
}

#endif

}  // namespace cubefold::codegen
