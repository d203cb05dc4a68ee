// Lowers the operations that compute lane by lane, with the exact meanings of op.h.
#pragma once

#include <cubefold/codegen/dialect.h>

#include <llvm/ADT/DenseSet.h>

namespace cubefold::codegen {

class Arithmetic {
 public:
  Arithmetic(Builder& builder, Dialect& dialect) : b_(builder), dialect_(dialect) {}

  /// An operation of Form::Lanewise or Form::Comparison on operands of `type`.
  llvm::Value* apply(Op op, Type type, llvm::ArrayRef<llvm::Value*> x);
  llvm::Value* cast(Type from, Type to, llvm::Value* x);
  llvm::Value* select(Type type, llvm::Value* condition, llvm::Value* yes, llvm::Value* no);

 private:
  llvm::Value* on_integers(Op op, bool is_signed, llvm::ArrayRef<llvm::Value*> x);
  llvm::Value* on_floats(Op op, llvm::ArrayRef<llvm::Value*> x);
  llvm::Value* on_halves(Op op, Type type, llvm::ArrayRef<llvm::Value*> x);
  llvm::Value* divide(bool is_signed, llvm::Value* x, llvm::Value* y);

  // In extremes.cpp.
  llvm::Value* extreme_by_bits(Op op, Type type, llvm::ArrayRef<llvm::Value*> x);
  llvm::Value* extreme_of_halves(Op op, Type type, llvm::ArrayRef<llvm::Value*> bits);

  // In packed.cpp. The first two give null where they have nothing better.
  llvm::Value* on_packed(Op op, Type type, llvm::ArrayRef<llvm::Value*> x);
  llvm::Value* cast_packed(Type from, Type to, llvm::Value* x);
  llvm::Value* bytes_behind(Type type, llvm::Value* bools);
  /// Whether a GPU holds the type as whole registers of 8- or 16-bit lanes.
  bool is_packed(Type type) const;
  llvm::Value* as_words(llvm::Value* packed);
  llvm::Value* byte_extreme(Op op, Type type, llvm::ArrayRef<llvm::Value*> x);

  // In fp8.cpp.
  llvm::Value* from_fp8(Type fp8, llvm::Value* bytes);
  llvm::Value* to_fp8(Type fp8, llvm::Value* single);
  llvm::Value* in_upper_bytes(llvm::Value* bytes);
  llvm::Value* round_to_fp8(Type fp8, llvm::Value* single);

  llvm::Value* as_native(Type half, llvm::Value* bits);
  llvm::Value* widen(Type half, llvm::Value* bits);
  llvm::Value* narrow(Type half, llvm::Value* single);
  llvm::Value* round_to_odd(llvm::Value* wide);

  llvm::Type* type_of(Type type) { return value_type(b_.getContext(), type); }

  Builder& b_;
  Dialect& dialect_;
  llvm::DenseSet<llvm::Value*> magnitudes_;  // floats whose sign bit is known to be clear
};

}  // namespace cubefold::codegen
