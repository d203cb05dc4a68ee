// The DSL's values and their arithmetic. Each call adds nodes to the kernel being traced.
//
// Types never convert by themselves. A scalar beside a line is repeated in each lane, and a C++ number takes
// the type of the value beside it. A mistake throws an Error with the file and line where it was made.
#pragma once

#include <cubefold/ir/kernel.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <span>
#include <variant>

namespace cubefold {

/// A handle on an immutable value of the kernel being traced. It cannot steer a C++ `if`: see if_ and select.
class Value {
 public:
  Value() = default;
  Value(const Value& other);
  /// Refused inside a device if or loop that the handle was made outside of, where a Variable is meant.
  Value& operator=(const Value& other);
  ~Value() = default;

  Type type() const { return type_; }
  int lanes() const { return type_.lanes; }
  /// Whether this is a default-constructed handle, which names nothing.
  bool empty() const { return trace_ == 0; }

 private:
  friend class Tracer;
  Type type_;
  NodeId node_ = 0;
  std::uint32_t trace_ = 0;
  std::uint32_t region_ = 0;  // where this handle, not its value, was made
};

/// A value or a C++ number, and the place in the source where it is used.
struct Operand {
  // NOLINTBEGIN(google-explicit-constructor): converting is how an operator learns its caller's line
  Operand(const Value& value, Where where = Where::current()) : what(value), where(where) {}
  template <std::signed_integral T>
  Operand(T number, Where where = Where::current()) : what(std::int64_t{number}), where(where) {}
  template <std::unsigned_integral T>
  Operand(T number, Where where = Where::current()) : what(std::uint64_t{number}), where(where) {}
  template <std::floating_point T>
  Operand(T number, Where where = Where::current()) : what(double{number}), where(where) {}
  // NOLINTEND(google-explicit-constructor)

  std::variant<Value, std::int64_t, std::uint64_t, double> what;
  Where where;
};

/// A C++ number in every lane of `type`.
Value constant(Type type, const Operand& number);
Value from_bits(Type type, std::uint64_t bits, Where where = Where::current());
/// The least and greatest values of a type, which are the infinities where it has any.
Value lowest(Type type, Where where = Where::current());
Value highest(Type type, Where where = Where::current());

Value operator+(const Operand& a, const Operand& b);
Value operator-(const Operand& a, const Operand& b);
Value operator*(const Operand& a, const Operand& b);
Value operator/(const Operand& a, const Operand& b);
Value operator%(const Operand& a, const Operand& b);
Value operator-(const Operand& a);
Value operator&(const Operand& a, const Operand& b);
Value operator|(const Operand& a, const Operand& b);
Value operator^(const Operand& a, const Operand& b);
Value operator~(const Operand& a);
Value operator<<(const Operand& a, const Operand& b);
Value operator>>(const Operand& a, const Operand& b);

Value operator==(const Operand& a, const Operand& b);
Value operator!=(const Operand& a, const Operand& b);
Value operator<(const Operand& a, const Operand& b);
Value operator<=(const Operand& a, const Operand& b);
Value operator>(const Operand& a, const Operand& b);
Value operator>=(const Operand& a, const Operand& b);

/// These take bools, and evaluate both sides.
Value operator&&(const Operand& a, const Operand& b);
Value operator||(const Operand& a, const Operand& b);
Value operator!(const Operand& a);

// op.h has the exact meaning of each.
Value min(const Operand& a, const Operand& b);
Value max(const Operand& a, const Operand& b);
Value abs(const Operand& a);
Value fma(const Operand& a, const Operand& b, const Operand& c);
Value sqrt(const Operand& a);
Value floor(const Operand& a);
Value fast_exp2(const Operand& a);
Value mul_hi(const Operand& a, const Operand& b);
Value count_ones(const Operand& a);
Value leading_zeros(const Operand& a);
Value is_nan(const Operand& a);
Value select(const Value& condition, const Operand& a, const Operand& b);

/// Converts each lane to the element type of `type`.
Value cast(Type type, const Value& value, Where where = Where::current());
/// The same bytes as lanes of the element type of `type`: as many as they fill.
Value bitcast(Type type, const Value& value, Where where = Where::current());

/// A scalar in each of `lanes` lanes. A line of that size passes through.
Value splat(const Value& value, int lanes, Where where = Where::current());
Value lane(const Value& line, int position, Where where = Where::current());
/// `count` lanes of a line, from `first` on, `step` apart.
Value slice(const Value& line, int first, int count, int step = 1, Where where = Where::current());
Value concat(std::span<const Value> parts, Where where = Where::current());
/// The line 0, 1, 2, ... of the given type.
Value iota(Type type, Where where = Where::current());

/// Joins the lanes of a line by halves. Unless their number is a power of two, some are joined twice.
Value join_lanes(const Value& line, const std::function<Value(const Value&, const Value&)>& join);
/// Whether any lane of a line of bools holds.
Value any_lane(const Value& line);

}  // namespace cubefold
