// Small pieces that instructions often need. The built-in ones are written with these and the DSL.
#pragma once

#include <cubefold/reduce/instruction.h>

#include <memory>

namespace cubefold {

/// max and min in a form that `tree` takes.
Value larger(const Value& a, const Value& b);
Value smaller(const Value& a, const Value& b);
Value extreme(Direction direction, const Value& a, const Value& b, Where where = Where::current());
/// The value that `extreme` never prefers.
Value worst(Direction direction, Type type, Where where = Where::current());

/// An extreme as an `output`, or where `is_missing` holds, the worst value of that type.
Value extreme_as(Type output, Direction direction, const Value& x, const Value& is_missing);

/// The same bits as an unsigned integer.
Value bits_of(const Value& x, Where where = Where::current());

/// Of one or more floats, in short chains of fused multiply-adds that a tree joins.
Value sum_of_squares(const Values& terms);

/// An instruction with the types of a plainer one, whose functions it may call.
class Variant : public Instruction {
 public:
  /// Takes an operation of one instruction, with nothing fused.
  explicit Variant(const Operation& plain);
  Type output_type(Type input) const override { return plain_->output_type(input); }
  Type accumulation_type(Type input, Type output) const override {
    return plain_->accumulation_type(input, output);
  }

 protected:
  const Instruction& plain() const { return *plain_; }

 private:
  std::shared_ptr<const Instruction> plain_;
};

}  // namespace cubefold
