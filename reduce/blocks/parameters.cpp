#include <cubefold/reduce/blocks/parameters.h>
#include <cubefold/runtime/deferred.h>

#include <bit>
#include <utility>

namespace cubefold {

Slot ParameterList::add(Parameter parameter, Binding binding) {
  parameters_.push_back(std::move(parameter));
  bindings_.push_back(binding);
  return static_cast<Slot>(bindings_.size() - 1);
}

Number ParameterList::number(std::string name, std::int64_t value) {
  const std::uint64_t bits = static_cast<std::uint64_t>(value) & bit_mask(address_);
  return {add({std::move(name), Op::Scalar, address_}, {Binding::From::Constant, bits})};
}

/// Granlund and Montgomery's round-up method: n / d = (mul_hi(n, m) + n) >> s, with s = ceil(log2 d).
Divisor ParameterList::divisor(const std::string& name, std::int64_t value) {
  const auto d = static_cast<std::uint64_t>(value);
  const int shift = static_cast<int>(std::bit_width(d - 1));
  const __uint128_t excess = (std::uint64_t{1} << shift) - d;
  const auto multiplier = static_cast<std::int64_t>((excess << address_.element_bits()) / d + 1);
  return {number(name, value), number(name + "_multiplier", multiplier), number(name + "_shift", shift)};
}

Slot ParameterList::scalar(Type type, std::size_t position) {
  return add({"scalar" + std::to_string(position), Op::Scalar, type}, {Binding::From::Scalar, position});
}

Slot ParameterList::constant(std::string name, Type type, double value) {
  return add({std::move(name), Op::Scalar, type}, {Binding::From::Constant, encode(type, value)});
}

Slot ParameterList::operand(std::string name, Op kind, Type type, std::size_t position) {
  return add({std::move(name), kind, type}, {Binding::From::Operand, position});
}

Slot ParameterList::workspace(std::string name, Type item, std::int64_t length) {
  const auto bytes = static_cast<std::size_t>(length * item.bytes());
  const std::size_t offset = std::exchange(workspace_bytes_, workspace_bytes_ + (bytes + 15) / 16 * 16);
  return add({std::move(name), Op::Buffer, item}, {Binding::From::Workspace, 0, offset, bytes});
}

std::vector<Slot> ParameterList::states(const std::vector<Type>& state, int lanes, std::int64_t length) {
  std::vector<Slot> slots;
  for (const Type type : state)
    slots.push_back(workspace("states" + std::to_string(slots.size()), type.line(lanes), length));
  return slots;
}

Slot ParameterList::counters() { return add({"counters", Op::Buffer, u32}, {Binding::From::Counters}); }

ErrorSite ParameterList::error(const std::string& name, const std::string& operation, const char* format) {
  const Slot report = add({name + "_report", Op::Buffer, u64}, {Binding::From::ErrorReport});
  return {report, number(name + "_message", error_message(operation, format))};
}

Arguments::Arguments(const std::vector<Parameter>& parameters, Type address) : address_(address) {
  for (const auto& [name, kind, type] : parameters) {
    scalars_.push_back(kind == Op::Scalar ? scalar(name, type) : Value());
    buffers_.push_back(kind == Op::Scalar ? Buffer()
                                          : (kind == Op::Input ? input(name, type) : buffer(name, type)));
  }
}

Value Arguments::operator[](const Number& number) const {
  if (number.slot >= 0) return scalars_[number.slot];
  return from_bits(address_, static_cast<std::uint64_t>(number.comptime) & bit_mask(address_));
}

Values Arguments::scalars(const std::vector<Slot>& slots) const {
  Values values;
  for (const Slot slot : slots) values.push_back(scalars_[slot]);
  return values;
}

void Arguments::report(const ErrorSite& site, const std::vector<Value>& values) const {
  report_error(memory(site.report), (*this)[site.message], values);
}

Arguments::Division Arguments::divide(const Value& dividend, const Divisor& divisor) const {
  const Arguments& args = *this;
  const Value quotient = (mul_hi(dividend, args[divisor.multiplier]) + dividend) >> args[divisor.shift];
  return {quotient, dividend - quotient * args[divisor.value]};
}

}  // namespace cubefold
