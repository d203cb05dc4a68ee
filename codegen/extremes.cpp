// Min and max of floats on the CPU, by their bits. x86 has no instruction that minds NaN and the sign of
// zero, and none at all for 16-bit floats.
#include <cubefold/codegen/arithmetic.h>

namespace cubefold::codegen {

llvm::Value* Arithmetic::extreme_by_bits(Op op, Type type, llvm::ArrayRef<llvm::Value*> x) {
  const bool of_magnitudes = op == Op::Max && magnitudes_.contains(x[0]) && magnitudes_.contains(x[1]);
  if (!of_magnitudes && type.element_bytes() > 2) return nullptr;
  llvm::Type* whole = type_of(unsigned_twin(type));
  const std::array bits{b_.CreateBitCast(x[0], whole), b_.CreateBitCast(x[1], whole)};
  // As unsigned integers, positive floats rise, then their NaNs, negative ones fall, and their NaNs end it.
  llvm::Value* last = on_integers(Op::Max, false, bits);
  if (of_magnitudes) return *magnitudes_.insert(b_.CreateBitCast(last, type_of(type))).first;

  llvm::Value* first = on_integers(Op::Min, false, bits);
  llvm::Value* highest = on_integers(Op::Max, true, bits);
  const std::uint64_t infinity = highest_bits(type);
  if (op == Op::Max) {
    llvm::Value* has_negative_nan = b_.CreateICmpUGT(last, llvm::ConstantInt::get(whole, infinity | 0x8000));
    return b_.CreateSelect(has_negative_nan, last, b_.CreateSelect(b_.CreateIsNeg(highest), first, highest));
  }
  llvm::Value* has_positive_nan = b_.CreateICmpSGT(highest, llvm::ConstantInt::get(whole, infinity));
  return b_.CreateSelect(has_positive_nan, highest, b_.CreateSelect(b_.CreateIsNeg(last), last, first));
}

}  // namespace cubefold::codegen
