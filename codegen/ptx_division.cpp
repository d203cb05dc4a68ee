#include <cubefold/codegen/lanes.h>
#include <cubefold/codegen/llvm_versions.h>
#include <cubefold/codegen/ptx_division.h>

#include <llvm/IR/MDBuilder.h>

namespace cubefold::codegen {
namespace {

namespace Intrinsic = llvm::Intrinsic;

struct Quotient {
  llvm::Value* rough;    ///< Right for zeros, infinities and NaN.
  llvm::Value* refined;  ///< Correctly rounded, if no step leaves the range of normal numbers.
};

/// One step of Newton's method on the hardware's reciprocal, and one correction by the exact remainder.
Quotient by_reciprocal(Builder& builder, Intrinsic::ID reciprocal, llvm::Value* a, llvm::Value* b) {
  const auto fma = [&](llvm::Value* x, llvm::Value* y, llvm::Value* z) {
    return builder.CreateIntrinsic(Intrinsic::fma, {x->getType()}, {x, y, z});
  };
  llvm::Value* guess =
      each_lane(builder, b, [&](llvm::Value* one) { return call(builder, reciprocal, {one}); });
  llvm::Value* minus_b = builder.CreateFNeg(b);
  llvm::Value* inverse = fma(guess, fma(minus_b, guess, llvm::ConstantFP::get(b->getType(), 1)), guess);
  llvm::Value* near = builder.CreateFMul(a, inverse);
  return {builder.CreateFMul(a, guess), fma(fma(minus_b, near, a), inverse, near)};
}

/// Every f32 is a normal f64, and a quotient of two is never so near a tie that rounding it twice shows.
llvm::Value* in_doubles(Builder& builder, llvm::Value* a, llvm::Value* b) {
  llvm::Type* wide = line_of(builder.getDoubleTy(), lane_count(a));
  const auto [rough, refined] = by_reciprocal(builder, Intrinsic::nvvm_rcp_approx_ftz_d,
                                              builder.CreateFPExt(a, wide), builder.CreateFPExt(b, wide));
  llvm::Value* is_plain = builder.CreateFCmpONE(refined, llvm::ConstantFP::get(wide, 0));
  return builder.CreateFPTrunc(builder.CreateSelect(is_plain, refined, rough), a->getType());
}

/// Whether any lane of either lies outside 2^-60 to 2^60. A NaN need not count, since it gives NaN either
/// way.
llvm::Value* is_extreme(Builder& builder, llvm::Value* a, llvm::Value* b) {
  llvm::Value* least = nullptr;
  llvm::Value* most = nullptr;
  for (llvm::Value* line : {a, b}) {
    for (int i = 0; i < lane_count(line); ++i) {
      llvm::Value* size = builder.CreateUnaryIntrinsic(Intrinsic::fabs, slice(builder, line, i, 1));
      least = least == nullptr ? size : builder.CreateMinNum(least, size);
      most = most == nullptr ? size : builder.CreateMaxNum(most, size);
    }
  }
  return builder.CreateOr(builder.CreateFCmpOLT(least, llvm::ConstantFP::get(least->getType(), 0x1p-60)),
                          builder.CreateFCmpOGT(most, llvm::ConstantFP::get(most->getType(), 0x1p60)));
}

}  // namespace

llvm::Value* divide_in_ptx(Builder& builder, llvm::Value* a, llvm::Value* b) {
  llvm::Value* usual = by_reciprocal(builder, Intrinsic::nvvm_rcp_approx_ftz_f, a, b).refined;
  llvm::BasicBlock* before = builder.GetInsertBlock();
  llvm::BasicBlock* slow = llvm::BasicBlock::Create(builder.getContext(), "extreme", before->getParent());
  llvm::BasicBlock* after = llvm::BasicBlock::Create(builder.getContext(), "divided", before->getParent());
  builder.CreateCondBr(is_extreme(builder, a, b), slow, after,
                       llvm::MDBuilder(builder.getContext()).createUnlikelyBranchWeights());
  builder.SetInsertPoint(slow);
  llvm::Value* careful = in_doubles(builder, a, b);
  builder.CreateBr(after);

  builder.SetInsertPoint(after);
  llvm::PHINode* quotient = builder.CreatePHI(a->getType(), 2);
  quotient->addIncoming(usual, before);
  quotient->addIncoming(careful, slow);
  return quotient;
}

}  // namespace cubefold::codegen
