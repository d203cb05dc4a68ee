// Converts between fp8 and f32. Every fp8 value is an f16 too, which all targets widen in one instruction.
#include <cubefold/codegen/arithmetic.h>
#include <cubefold/codegen/lanes.h>

#include <cmath>

namespace cubefold::codegen {
namespace {

/// The line with its last lane repeated, if that makes whole pairs.
llvm::Value* in_whole_pairs(Builder& b, llvm::Value* line) {
  const int lanes = lane_count(line);
  return lanes % 2 == 0 ? line : concat(b, {line, slice(b, line, lanes - 1, 1)});
}

// A pair of bytes is passed as one i16, since the code generator would take a line of two apart.

llvm::Value* halves_by_hardware(Builder& b, Dialect& dialect, Type fp8, llvm::Value* bytes) {
  const int pairs = (fp8.lanes + 1) / 2;
  llvm::Value* words =
      each_lane(b, b.CreateBitCast(in_whole_pairs(b, bytes), line_of(b.getInt16Ty(), pairs)),
                [&](llvm::Value* pair) { return dialect.fp8_to_halves(b, fp8.element, pair); });
  return slice(b, b.CreateBitCast(words, line_of(b.getInt16Ty(), 2 * pairs)), 0, fp8.lanes);
}

llvm::Value* saturated_by_hardware(Builder& b, Dialect& dialect, Type fp8, llvm::Value* single) {
  llvm::Value* even = in_whole_pairs(b, single);
  std::vector<llvm::Value*> pairs;
  for (int first = 0; first < fp8.lanes; first += 2)
    pairs.push_back(dialect.saturate_to_fp8(b, fp8.element, slice(b, even, first, 2)));
  return slice(b, b.CreateBitCast(concat(b, pairs), line_of(b.getInt8Ty(), lane_count(even))), 0, fp8.lanes);
}

}  // namespace

/// Each byte as the upper half of a 16-bit lane.
llvm::Value* Arithmetic::in_upper_bytes(llvm::Value* bytes) {
  const int lanes = lane_count(bytes);
  llvm::Value* halves = cast(u8.line(lanes), u16.line(lanes), bytes);
  return apply(Op::Shl, u16.line(lanes), {halves, llvm::ConstantInt::get(halves->getType(), 8)});
}

llvm::Value* Arithmetic::from_fp8(Type fp8, llvm::Value* bytes) {
  const Type half = f16.line(fp8.lanes);
  if (dialect_.converts_fp8()) return widen(half, halves_by_hardware(b_, dialect_, fp8, bytes));
  llvm::Value* bits = in_upper_bytes(bytes);
  if (fp8.element == Element::F8E5M2) return widen(half, bits);  // it is the upper half of an f16

  // Nothing below carries out of its lane, so a GPU does two lanes in each word.
  if (is_packed(half)) bits = as_words(bits);
  const auto in_each_half = [&](std::uint16_t pattern) {
    return llvm::ConstantInt::get(bits->getType(), is_packed(half) ? pattern * 0x1'0001U : pattern);
  };
  // The exponent goes in the lower four of f16's five bits. Only for NaN does adding a last place carry into
  // the fifth, which makes an f16 NaN of it.
  llvm::Value* magnitude = b_.CreateAnd(b_.CreateLShr(bits, 1), in_each_half(0x3F80));
  llvm::Value* nan = b_.CreateAnd(b_.CreateAdd(magnitude, in_each_half(0x0080)), in_each_half(0x4000));
  llvm::Value* sign = b_.CreateAnd(bits, in_each_half(0x8000));
  llvm::Value* small = widen(half, b_.CreateBitCast(b_.CreateOr({sign, magnitude, nan}), type_of(half)));
  const double rebias = std::ldexp(1.0, f16.format().bias() - fp8.format().bias());
  return b_.CreateFMul(small, llvm::ConstantFP::get(small->getType(), rebias));
}

llvm::Value* Arithmetic::to_fp8(Type fp8, llvm::Value* single) {
  if (!dialect_.converts_fp8()) return round_to_fp8(fp8, single);
  llvm::Value* saturated = saturated_by_hardware(b_, dialect_, fp8, single);
  if (!fp8.format().has_infinity) return saturated;

  // An infinity is the next code after the largest number, and takes over half a step past it.
  const double largest = decode(fp8, highest_bits(fp8) - 1);
  const double step = largest - decode(fp8, highest_bits(fp8) - 2);
  llvm::Value* overflows = b_.CreateFCmpOGE(on_floats(Op::Abs, {single}),
                                            llvm::ConstantFP::get(single->getType(), largest + step / 2));
  return b_.CreateAdd(saturated, b_.CreateZExt(overflows, saturated->getType()));
}

llvm::Value* Arithmetic::round_to_fp8(Type fp8, llvm::Value* single) {
  const ElementFormat& format = fp8.format();
  llvm::Type* word = type_of(u32.line(fp8.lanes));
  const auto integer = [&](std::uint64_t value) { return llvm::ConstantInt::get(word, value); };
  const auto real = [&](double value) { return llvm::ConstantFP::get(single->getType(), value); };
  llvm::Value* magnitude = on_floats(Op::Abs, {single});

  // A normal number takes fp8's bias, and loses the end of its fraction.
  const int dropped = f32.format().fraction_bits - format.fraction_bits;
  llvm::Value* bits =
      b_.CreateSub(b_.CreateBitCast(magnitude, word), integer(encode(f32, std::ldexp(1.0, -format.bias()))));
  llvm::Value* to_even =
      b_.CreateAdd(b_.CreateAnd(b_.CreateLShr(bits, dropped), 1), integer((1U << (dropped - 1)) - 1));
  llvm::Value* normal = on_integers(
      Op::Min, false, {b_.CreateLShr(b_.CreateAdd(bits, to_even), dropped), integer(highest_bits(fp8))});

  // A denormal is a count of the least one. Added to the f32 whose last place that is, it is the low bits.
  const double rounder = std::ldexp(decode(fp8, 1), f32.format().fraction_bits);
  llvm::Value* denormal = b_.CreateBitCast(b_.CreateFAdd(magnitude, real(rounder)), word);

  llvm::Value* is_denormal = b_.CreateFCmpOLT(magnitude, real(std::ldexp(1.0, 1 - format.bias())));
  llvm::Value* code = b_.CreateSelect(is_denormal, denormal, normal);
  llvm::Value* sign = b_.CreateAnd(b_.CreateLShr(b_.CreateBitCast(single, word), 24), 0x80);
  llvm::Value* is_nan = b_.CreateFCmpUNO(single, single);
  return b_.CreateTrunc(b_.CreateSelect(is_nan, integer(0x7F), b_.CreateOr(sign, code)), type_of(fp8));
}

}  // namespace cubefold::codegen
