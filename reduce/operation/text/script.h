// An operation's text once it is parsed: functions with no types, which are traced anew for each typing.
// Internal.
#pragma once

#include <cubefold/reduce/fuse.h>
#include <cubefold/reduce/instruction.h>

#include <map>

namespace cubefold::script {

/// A function's parameters are its first slots, and the results of each step follow.
struct Slot {
  std::size_t number;
};
using Argument = std::variant<Slot, bool, std::int64_t, double>;
using Terms = std::vector<Operand>;

/// What a step may do to values.
struct Primitive {
  /// How its operands get one type.
  enum class Takes : std::uint8_t {
    Any,        ///< It is the widest among them.
    Numbers,    ///< Likewise, but bools count in the accumulation type, and unsigned integers in i64.
    Floats,     ///< Likewise, but all integers count in the accumulation type too.
    Condition,  ///< The first is a bool, and the others are as for Any.
  };

  std::string_view name;
  std::size_t operands;
  Takes takes;
  Value (*apply)(const Terms& x);
};
std::span<const Primitive> primitives();

struct Folding {
  Operation operation;
  std::optional<Axes> axes;
};

struct Step {
  std::variant<const Primitive*, Type, Folding> action;  ///< A type stands for a cast to it.
  std::vector<Argument> arguments;
  Where where;
};

struct Function {
  std::size_t parameters = 0;
  std::vector<Step> steps;
  std::vector<Argument> results;
  Where where;

  /// Adds its steps to the current trace. A number that meets no value stays a number.
  Terms trace(const Values& arguments, Type accumulation) const;
  /// The same, where such a number takes the accumulation type.
  Values values(const Values& arguments, Type accumulation) const;
};

/// A value is cast, and a number saturates.
Value as(Type type, const Operand& term);

struct Definition {
  enum class Kind : std::uint8_t {
    Instruction,
    Fused,
    Reduction,  ///< Arithmetic on the elements, and then one fold.
  };

  Kind kind;
  std::string name;
  Traits traits;
  std::optional<std::int64_t> length;  ///< As in for_each_entry.
  std::optional<Type> output;
  std::vector<FusedScalar> scalars;
  std::map<std::string_view, Function> functions;
};

Operation operation_of(Definition definition);

}  // namespace cubefold::script
