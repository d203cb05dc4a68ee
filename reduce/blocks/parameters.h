// The parameters of a routine's kernel, listed once for both sides: the launch that gives them and the trace
// that reads them. Internal.
#pragma once

#include <cubefold/ir/dsl.h>
#include <cubefold/reduce/values.h>

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

namespace cubefold {

/// Names a kernel's parameter, by position.
using Slot = int;

/// An integer that a kernel is either compiled for or given at launch.
struct Number {
  Slot slot = -1;
  std::int64_t comptime = 0;

  static Number known(std::int64_t value) { return {-1, value}; }
  bool is(std::int64_t value) const { return slot < 0 && comptime == value; }

  friend auto operator<=>(const Number&, const Number&) = default;
};

/// A number to divide by, with what makes that a multiplication and a shift.
struct Divisor {
  Number value, multiplier, shift;

  friend auto operator<=>(const Divisor&, const Divisor&) = default;
};

/// A deferred error that a kernel may report.
struct ErrorSite {
  Slot report = -1;
  Number message;

  friend auto operator<=>(const ErrorSite&, const ErrorSite&) = default;
};

struct Parameter {
  std::string name;
  Op kind;  ///< Scalar, Input or Buffer.
  Type type;

  friend auto operator<=>(const Parameter&, const Parameter&) = default;
};

/// Where a launch finds an argument.
struct Binding {
  enum class From : std::uint8_t { Constant, Scalar, Operand, Workspace, Counters, ErrorReport };
  From from = From::Constant;
  std::uint64_t value = 0;  ///< A constant's bits, or the position of a run-time scalar or an operand.
  /// The part of the workspace. That of an operand or of the counters reaches to their end.
  std::size_t offset = 0, bytes = 0;
};

/// The launch's side.
class ParameterList {
 public:
  /// Numbers are of type `address`, and negative ones wrap.
  explicit ParameterList(Type address, std::size_t workspace_taken = 0)
      : address_(address), workspace_bytes_(workspace_taken) {}

  Number number(std::string name, std::int64_t value);
  /// The same, unless the value is 0 or `usual`, which are worth compiling for.
  Number special(std::string name, std::int64_t value, std::int64_t usual = 0) {
    return value == 0 || value == usual ? Number::known(value) : number(std::move(name), value);
  }
  /// The value is at least 1, and it and the dividends are below half the address type's range.
  Divisor divisor(const std::string& name, std::int64_t value);
  Slot scalar(Type type, std::size_t position);
  /// A scalar that every launch gives alike.
  Slot constant(std::string name, Type type, double value);
  /// Memory that another list has placed.
  Slot memory(std::string name, Op kind, Type type, const Binding& place) {
    return add({std::move(name), kind, type}, place);
  }
  Slot operand(std::string name, Op kind, Type type, std::size_t position);
  /// Sets aside the next part of the workspace.
  Slot workspace(std::string name, Type item, std::int64_t length);
  /// The same for states of so many lanes, with a part for each of their values.
  std::vector<Slot> states(const std::vector<Type>& state, int lanes, std::int64_t length);
  /// Zeroed u32 counters, which the kernel leaves zeroed.
  Slot counters();
  /// The format has a {} for each value that the kernel reports.
  ErrorSite error(const std::string& name, const std::string& operation, const char* format);

  const std::vector<Parameter>& parameters() const { return parameters_; }
  const std::vector<Binding>& bindings() const { return bindings_; }
  std::size_t workspace_bytes() const { return workspace_bytes_; }

 private:
  Slot add(Parameter parameter, Binding binding);

  Type address_;
  std::vector<Parameter> parameters_;
  std::vector<Binding> bindings_;
  std::size_t workspace_bytes_ = 0;
};

/// The trace's side.
class Arguments {
 public:
  /// Declares the parameters in the kernel being traced.
  Arguments(const std::vector<Parameter>& parameters, Type address);

  Type address() const { return address_; }
  Value operator[](const Number& number) const;
  Values scalars(const std::vector<Slot>& slots) const;
  const Buffer& memory(Slot slot) const { return buffers_[slot]; }

  struct Division {
    Value quotient, remainder;
  };
  Division divide(const Value& dividend, const Divisor& divisor) const;

  void report(const ErrorSite& site, const std::vector<Value>& values = {}) const;

 private:
  Type address_;
  std::vector<Value> scalars_;  // by slot
  std::vector<Buffer> buffers_;
};

}  // namespace cubefold
