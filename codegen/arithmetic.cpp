#include <cubefold/codegen/arithmetic.h>
#include <cubefold/codegen/lanes.h>
#include <cubefold/ir/fail.h>

namespace cubefold::codegen {
namespace {

namespace Intrinsic = llvm::Intrinsic;

bool is_half(Type type) { return type.is_float() && type.element_bytes() == 2; }

llvm::Constant* like(const llvm::Value* value, std::uint64_t number) {
  return llvm::ConstantInt::get(value->getType(), number);
}

[[noreturn]] void no_lowering(Op op) {
  fail(ErrorCode::Device, "no lowering for {} of this type", info(op).name);
}

}  // namespace

llvm::Value* Arithmetic::apply(Op op, Type type, llvm::ArrayRef<llvm::Value*> x) {
  if (type.is_float()) {
    if ((op == Op::Min || op == Op::Max) && (type.scalar() == f64 || !dialect_.target().is_gpu()))
      return extreme_by_bits(op, type, x);
    llvm::Value* result = is_half(type) ? on_halves(op, type, x) : on_floats(op, x);
    if (op == Op::Abs) magnitudes_.insert(result);
    return result;
  }
  if (type.is_bool() && op == Op::Min) op = Op::And;
  if (type.is_bool() && op == Op::Max) op = Op::Or;
  if (llvm::Value* packed = on_packed(op, type, x)) return packed;
  return on_integers(op, type.is_signed(), x);
}

llvm::Value* Arithmetic::on_integers(Op op, bool is_signed, llvm::ArrayRef<llvm::Value*> x) {
  const unsigned bits = x[0]->getType()->getScalarSizeInBits();
  const auto amount = [&] { return b_.CreateAnd(x[1], like(x[1], bits - 1)); };
  switch (op) {
    case Op::Add: return b_.CreateAdd(x[0], x[1]);
    case Op::Sub: return b_.CreateSub(x[0], x[1]);
    case Op::Mul: return b_.CreateMul(x[0], x[1]);
    case Op::Div: return divide(is_signed, x[0], x[1]);
    case Op::Rem: return b_.CreateSub(x[0], b_.CreateMul(divide(is_signed, x[0], x[1]), x[1]));
    case Op::MulHi: {
      llvm::Type* wide = x[0]->getType()->getExtendedType();
      llvm::Value* left = b_.CreateIntCast(x[0], wide, is_signed);
      llvm::Value* product = b_.CreateMul(left, b_.CreateIntCast(x[1], wide, is_signed));
      return b_.CreateTrunc(b_.CreateLShr(product, bits), x[0]->getType());
    }
    case Op::Neg: return b_.CreateNeg(x[0]);
    case Op::Abs: return is_signed ? b_.CreateBinaryIntrinsic(Intrinsic::abs, x[0], b_.getFalse()) : x[0];
    case Op::Min: return b_.CreateBinaryIntrinsic(is_signed ? Intrinsic::smin : Intrinsic::umin, x[0], x[1]);
    case Op::Max: return b_.CreateBinaryIntrinsic(is_signed ? Intrinsic::smax : Intrinsic::umax, x[0], x[1]);
    case Op::And: return b_.CreateAnd(x[0], x[1]);
    case Op::Or: return b_.CreateOr(x[0], x[1]);
    case Op::Xor: return b_.CreateXor(x[0], x[1]);
    case Op::Not: return b_.CreateNot(x[0]);
    case Op::Shl: return b_.CreateShl(x[0], amount());
    case Op::Shr: return is_signed ? b_.CreateAShr(x[0], amount()) : b_.CreateLShr(x[0], amount());
    case Op::CountOnes: return b_.CreateUnaryIntrinsic(Intrinsic::ctpop, x[0]);
    case Op::LeadingZeros: return b_.CreateBinaryIntrinsic(Intrinsic::ctlz, x[0], b_.getFalse());
    case Op::Eq: return b_.CreateICmpEQ(x[0], x[1]);
    case Op::Ne: return b_.CreateICmpNE(x[0], x[1]);
    case Op::Lt: return is_signed ? b_.CreateICmpSLT(x[0], x[1]) : b_.CreateICmpULT(x[0], x[1]);
    case Op::Le: return is_signed ? b_.CreateICmpSLE(x[0], x[1]) : b_.CreateICmpULE(x[0], x[1]);
    default: no_lowering(op);
  }
}

/// LLVM leaves x / 0 and lowest / -1 undefined, so neither divisor reaches its division.
llvm::Value* Arithmetic::divide(bool is_signed, llvm::Value* x, llvm::Value* y) {
  llvm::Value* by_zero = b_.CreateIsNull(y);
  llvm::Value* divisor = b_.CreateSelect(by_zero, like(y, 1), y);
  if (!is_signed) return b_.CreateSelect(by_zero, like(x, 0), b_.CreateUDiv(x, divisor));
  llvm::Value* by_minus_one = b_.CreateICmpEQ(y, llvm::Constant::getAllOnesValue(y->getType()));
  llvm::Value* quotient = b_.CreateSDiv(x, b_.CreateSelect(by_minus_one, like(y, 1), divisor));
  return b_.CreateSelect(by_zero, like(x, 0), b_.CreateSelect(by_minus_one, b_.CreateNeg(x), quotient));
}

llvm::Value* Arithmetic::on_floats(Op op, llvm::ArrayRef<llvm::Value*> x) {
  switch (op) {
    case Op::Add: return b_.CreateFAdd(x[0], x[1]);
    case Op::Sub: return b_.CreateFSub(x[0], x[1]);
    case Op::Mul: return b_.CreateFMul(x[0], x[1]);
    case Op::Div: return dialect_.divide(b_, x[0], x[1]);
    case Op::Neg: return b_.CreateFNeg(x[0]);
    case Op::Abs: return b_.CreateUnaryIntrinsic(Intrinsic::fabs, x[0]);
    case Op::Min: return b_.CreateMinimum(x[0], x[1]);
    case Op::Max: return b_.CreateMaximum(x[0], x[1]);
    case Op::Fma: return b_.CreateIntrinsic(Intrinsic::fma, {x[0]->getType()}, x);
    case Op::Sqrt: return b_.CreateUnaryIntrinsic(Intrinsic::sqrt, x[0]);
    case Op::Floor: return b_.CreateUnaryIntrinsic(Intrinsic::floor, x[0]);
    case Op::FastExp2: return dialect_.fast_exp2(b_, x[0]);
    case Op::Eq: return b_.CreateFCmpOEQ(x[0], x[1]);
    case Op::Ne: return x[0] == x[1] ? b_.CreateFCmpUNO(x[0], x[1]) : b_.CreateFCmpUNE(x[0], x[1]);
    case Op::Lt: return b_.CreateFCmpOLT(x[0], x[1]);
    case Op::Le: return b_.CreateFCmpOLE(x[0], x[1]);
    default: no_lowering(op);
  }
}

llvm::Value* Arithmetic::on_halves(Op op, Type type, llvm::ArrayRef<llvm::Value*> x) {
  if (op == Op::Neg) return b_.CreateXor(x[0], like(x[0], 0x8000));
  if (op == Op::Abs) return b_.CreateAnd(x[0], like(x[0], 0x7FFF));

  const bool compares = info(op).form == Form::Comparison;
  const bool picks = op == Op::Min || op == Op::Max;
  const bool packed = (compares || picks) && dialect_.has_native(type.element);
  std::vector<llvm::Value*> floats;
  for (llvm::Value* bits : x) {
    const bool repeated = !floats.empty() && bits == x[0];
    floats.push_back(repeated ? floats[0] : (packed ? as_native(type, bits) : widen(type, bits)));
  }
  llvm::Value* result = on_floats(op, floats);
  if (compares) return result;
  if (packed) return b_.CreateBitCast(result, type_of(type));
  if (picks && type.element == Element::BF16) {  // nothing to round
    return b_.CreateTrunc(b_.CreateLShr(b_.CreateBitCast(result, type_of(u32.line(type.lanes))), 16),
                          type_of(type));
  }
  return narrow(type, result);
}

llvm::Value* Arithmetic::as_native(Type half, llvm::Value* bits) {
  return b_.CreateBitCast(
      bits, line_of(half.element == Element::F16 ? b_.getHalfTy() : b_.getBFloatTy(), half.lanes));
}

llvm::Value* Arithmetic::widen(Type half, llvm::Value* bits) {
  llvm::Type* single = type_of(f32.line(half.lanes));
  if (half.element == Element::F16) return b_.CreateFPExt(as_native(half, bits), single);
  if (is_packed(half)) {  // a shift and a mask for each pair, with no unpacking
    const auto both = [&](llvm::Value* word) {
      return concat(b_, {b_.CreateShl(word, 16), b_.CreateAnd(word, 0xFFFF0000)});
    };
    return b_.CreateBitCast(each_lane(b_, as_words(bits), both), single);
  }
  return b_.CreateBitCast(b_.CreateShl(b_.CreateZExt(bits, type_of(u32.line(half.lanes))), 16), single);
}

llvm::Value* Arithmetic::narrow(Type half, llvm::Value* single) {
  if (half.element == Element::F16 || dialect_.has_native(half.element)) {
    llvm::Type* native = as_native(half, llvm::PoisonValue::get(type_of(half)))->getType();
    return b_.CreateBitCast(b_.CreateFPTrunc(single, native), type_of(half));
  }
  llvm::Value* bits = b_.CreateBitCast(single, type_of(u32.line(half.lanes)));
  llvm::Value* to_even = b_.CreateAdd(b_.CreateAnd(b_.CreateLShr(bits, 16), 1), like(bits, 0x7FFF));
  llvm::Value* rounded = b_.CreateLShr(b_.CreateAdd(bits, to_even), 16);
  return b_.CreateTrunc(b_.CreateSelect(b_.CreateFCmpUNO(single, single), like(bits, 0x7FC0), rounded),
                        type_of(half));
}

/// f64 to f32, with the last bit set if any was lost, so that rounding again gives what rounding once would.
llvm::Value* Arithmetic::round_to_odd(llvm::Value* wide) {
  const int lanes = lane_count(wide);
  llvm::Value* nearest = b_.CreateFPTrunc(wide, type_of(f32.line(lanes)));
  llvm::Value* back = b_.CreateFPExt(nearest, wide->getType());
  llvm::Value* grew = b_.CreateFCmpOGT(on_floats(Op::Abs, {back}), on_floats(Op::Abs, {wide}));
  llvm::Value* inexact = b_.CreateFCmpONE(back, wide);
  llvm::Type* word = type_of(u32.line(lanes));
  llvm::Value* truncated = b_.CreateSub(b_.CreateBitCast(nearest, word), b_.CreateZExt(grew, word));
  return b_.CreateBitCast(b_.CreateOr(truncated, b_.CreateZExt(inexact, word)), nearest->getType());
}

llvm::Value* Arithmetic::cast(Type from, Type to, llvm::Value* x) {
  if (from == to) return x;
  const Type single = f32.line(from.lanes);
  if (from.is_fp8()) return cast(single, to, from_fp8(from, x));
  if (to.is_fp8()) return to_fp8(to, cast(from, single, x));
  if (is_half(from)) return cast(single, to, widen(from, x));
  if (is_half(to)) {
    const bool fits_single = from == single || from.element_bytes() <= 2;
    return narrow(to,
                  fits_single ? cast(from, single, x) : round_to_odd(cast(from, f64.line(from.lanes), x)));
  }
  llvm::Type* type = type_of(to);
  if (llvm::Value* packed = cast_packed(from, to, x)) return packed;
  if (to.is_bool()) return apply(Op::Ne, from, {x, llvm::Constant::getNullValue(x->getType())});
  if (!from.is_float() && !to.is_float()) return b_.CreateIntCast(x, type, from.is_signed());
  if (!from.is_float()) return from.is_signed() ? b_.CreateSIToFP(x, type) : b_.CreateUIToFP(x, type);
  if (to.is_float()) return b_.CreateFPCast(x, type);
  return b_.CreateIntrinsic(to.is_signed() ? Intrinsic::fptosi_sat : Intrinsic::fptoui_sat,
                            {type, x->getType()}, {x});
}

}  // namespace cubefold::codegen
