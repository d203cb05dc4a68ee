#include <cubefold/ir/fail.h>
#include <cubefold/ir/tracer.h>
#include <cubefold/ir/value.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

namespace cubefold {
namespace {

Value emit(Where where, Op op, Type type, std::span<const Value> operands, std::uint64_t immediate = 0) {
  return Tracer::current(where).add(where, op, type, operands, immediate);
}

std::optional<std::uint64_t> bits_of(const Value& value, Where where) {
  return Tracer::current(where).constant_bits(value);
}

template <class Number>
std::uint64_t literal_bits(Type type, Number number, Where where) {
  if (type.is_float()) return encode(type, static_cast<double>(number));
  if constexpr (std::integral<Number>) {
    const auto least = static_cast<std::int64_t>(decode(type, lowest_bits(type)));
    if (std::cmp_greater_equal(number, least) && std::cmp_less_equal(number, highest_bits(type))) {
      return static_cast<std::uint64_t>(number) & bit_mask(type);
    }
  } else if (decode(type, encode(type, number)) == number) {
    return encode(type, number);
  }
  mistake(where, fmt::format("{} is not a value of {}", number, type.scalar()));
}

/// Whether `op` leaves its left operand unchanged. Skipping these keeps comptime-generic index arithmetic,
/// with its steps of 1 and offsets of 0, out of the IR that people read.
bool is_neutral(Op op, const Value& right, Where where) {
  if (right.type().is_bool()) return op == Op::And && bits_of(right, where) == 1;
  if (!right.type().is_integer()) return false;
  if (op == Op::Mul || op == Op::Div) return bits_of(right, where) == 1;
  return (op == Op::Add || op == Op::Sub || op == Op::Shl || op == Op::Shr) && bits_of(right, where) == 0;
}

template <class... Rest>
Value lanewise(Op op, const Operand& a, const Rest&... rest) {
  const auto values = unify(1, a, rest...);
  const Value &left = values.front(), &right = values.back();
  if (values.size() == 2 && left.type() == right.type()) {
    if (is_neutral(op, right, a.where)) return left;
    if ((op == Op::Add || op == Op::Mul || op == Op::And) && is_neutral(op, left, a.where)) return right;
  }
  return emit(a.where, op, left.type(), values);
}

Value compare(Op op, const Operand& a, const Operand& b) {
  const auto values = unify(1, a, b);
  return emit(a.where, op, boolean.line(values[0].lanes()), values);
}

Value logical(const Value& result, Where where) {
  if (!result.type().is_bool()) mistake(where, fmt::format("&&, || and ! take bools, not {}", result.type()));
  return result;
}

}  // namespace

Value to_value(const Operand& operand, Type otherwise) {
  const Value* value = std::get_if<Value>(&operand.what);
  return value != nullptr ? *value : constant(otherwise, operand);
}

Value constant(Type type, const Operand& number) {
  const auto bits = [&]<class T>(const T& what) -> std::uint64_t {
    if constexpr (std::same_as<T, Value>) {
      mistake(number.where, "constant takes a C++ number: use cast for a Value");
    } else {
      return literal_bits(type, what, number.where);
    }
  };
  return from_bits(type, std::visit(bits, number.what), number.where);
}

Value from_bits(Type type, std::uint64_t bits, Where where) {
  return emit(where, Op::Constant, type, {}, bits);
}
Value lowest(Type type, Where where) { return from_bits(type, lowest_bits(type), where); }
Value highest(Type type, Where where) { return from_bits(type, highest_bits(type), where); }

Value operator+(const Operand& a, const Operand& b) { return lanewise(Op::Add, a, b); }
Value operator-(const Operand& a, const Operand& b) { return lanewise(Op::Sub, a, b); }
Value operator*(const Operand& a, const Operand& b) { return lanewise(Op::Mul, a, b); }
Value operator/(const Operand& a, const Operand& b) { return lanewise(Op::Div, a, b); }
Value operator%(const Operand& a, const Operand& b) { return lanewise(Op::Rem, a, b); }
Value operator-(const Operand& a) { return lanewise(Op::Neg, a); }
Value operator&(const Operand& a, const Operand& b) { return lanewise(Op::And, a, b); }
Value operator|(const Operand& a, const Operand& b) { return lanewise(Op::Or, a, b); }
Value operator^(const Operand& a, const Operand& b) { return lanewise(Op::Xor, a, b); }
Value operator~(const Operand& a) { return lanewise(Op::Not, a); }
Value operator<<(const Operand& a, const Operand& b) { return lanewise(Op::Shl, a, b); }
Value operator>>(const Operand& a, const Operand& b) { return lanewise(Op::Shr, a, b); }

Value operator==(const Operand& a, const Operand& b) { return compare(Op::Eq, a, b); }
Value operator!=(const Operand& a, const Operand& b) { return compare(Op::Ne, a, b); }
Value operator<(const Operand& a, const Operand& b) { return compare(Op::Lt, a, b); }
Value operator<=(const Operand& a, const Operand& b) { return compare(Op::Le, a, b); }
Value operator>(const Operand& a, const Operand& b) { return b < a; }
Value operator>=(const Operand& a, const Operand& b) { return b <= a; }

Value operator&&(const Operand& a, const Operand& b) { return logical(a & b, a.where); }
Value operator||(const Operand& a, const Operand& b) { return logical(a | b, a.where); }
Value operator!(const Operand& a) { return logical(~a, a.where); }

Value min(const Operand& a, const Operand& b) { return lanewise(Op::Min, a, b); }
Value max(const Operand& a, const Operand& b) { return lanewise(Op::Max, a, b); }
Value abs(const Operand& a) { return lanewise(Op::Abs, a); }
Value fma(const Operand& a, const Operand& b, const Operand& c) { return lanewise(Op::Fma, a, b, c); }
Value sqrt(const Operand& a) { return lanewise(Op::Sqrt, a); }
Value floor(const Operand& a) { return lanewise(Op::Floor, a); }
Value fast_exp2(const Operand& a) { return lanewise(Op::FastExp2, a); }
Value mul_hi(const Operand& a, const Operand& b) { return lanewise(Op::MulHi, a, b); }
Value count_ones(const Operand& a) { return lanewise(Op::CountOnes, a); }
Value leading_zeros(const Operand& a) { return lanewise(Op::LeadingZeros, a); }

Value is_nan(const Operand& a) {
  const Type type = unify(1, a)[0].type();
  return type.is_float() ? compare(Op::Ne, a, a) : from_bits(boolean.line(type.lanes), 0, a.where);
}

Value select(const Value& condition, const Operand& a, const Operand& b) {
  const auto [yes, no] = unify(condition.lanes(), a, b);
  if (const auto known = bits_of(condition, a.where);
      known && condition.type().is_bool() && yes.type() == no.type()) {
    return *known != 0 ? yes : no;
  }
  return emit(a.where, Op::Select, yes.type(), std::array{condition, yes, no});
}

Value cast(Type type, const Value& value, Where where) {
  if (type.element == value.type().element) return value;
  return emit(where, Op::Cast, type.line(value.lanes()), {&value, 1});
}

Value bitcast(Type type, const Value& value, Where where) {
  if (type.element == value.type().element) return value;
  const int lanes = std::max(1, value.type().bytes() / type.element_bytes());
  return emit(where, Op::Bitcast, type.line(lanes), {&value, 1});
}

Value splat(const Value& value, int lanes, Where where) {
  if (value.lanes() == lanes) return value;
  if (value.lanes() != 1) mistake(where, fmt::format("{} meets a line of {} lanes", value.type(), lanes));
  if (const auto bits = bits_of(value, where)) return from_bits(value.type().line(lanes), *bits, where);
  return emit(where, Op::Splat, value.type().line(lanes), {&value, 1});
}

Value lane(const Value& line, int position, Where where) { return slice(line, position, 1, 1, where); }

Value slice(const Value& line, int first, int count, int step, Where where) {
  if (first == 0 && count == line.lanes() && (step == 1 || count == 1)) return line;
  const LaneRange range{static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(count == 1 ? 1 : step)};
  return emit(where, Op::Slice, line.type().line(count), {&line, 1}, std::bit_cast<std::uint64_t>(range));
}

Value concat(std::span<const Value> parts, Where where) {
  if (parts.empty()) mistake(where, "concat needs at least one value");
  if (parts.size() == 1) return parts[0];
  int lanes = 0;
  for (const Value& part : parts) lanes += part.lanes();
  return emit(where, Op::Concat, parts[0].type().line(lanes), parts);
}

Value iota(Type type, Where where) {
  std::vector<Value> lanes;
  for (int i = 0; i < std::min(type.lanes, max_lanes + 1); ++i)
    lanes.push_back(constant(type.scalar(), {i, where}));
  return concat(lanes, where);
}

Value join_lanes(const Value& line, const std::function<Value(const Value&, const Value&)>& join) {
  const int half = line.lanes() / 2;
  if (half == 0) return line;
  const int rest = line.lanes() - half;
  return join_lanes(join(slice(line, 0, rest), slice(line, half, rest)), join);
}

Value any_lane(const Value& line) { return join_lanes(line, std::logical_or()); }

}  // namespace cubefold
