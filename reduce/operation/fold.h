// An instruction at given types, with the functions that make and join its states traced to IR. Internal.
#pragma once

#include <cubefold/ir/function.h>
#include <cubefold/reduce/instruction.h>

namespace cubefold {

/// Its functions take scalars or lines. A value that depends on no line stays a scalar.
class Fold {
 public:
  /// Throws Invalid if the functions' states differ.
  Fold(const Instruction& instruction, const Types& types);

  std::vector<Type> state() const { return identity_.result_types(); }
  bool uses_index() const { return lift_.uses(1); }

  State identity() const { return identity_({}); }
  /// The element may be of any type.
  State lift(const Value& x, const Value& index) const {
    return lift_({cast(lift_.parameters()[0], x), index});
  }
  State combine(const State& a, const State& b) const { return combine_(joined(a, b)); }
  State append(const State& a, const State& b) const { return append_(joined(a, b)); }

 private:
  Function traced(std::string_view name, const std::vector<Type>& parameters,
                  const std::function<State(const Values&)>& body) const;
  Function traced_join(std::string_view name, const std::function<State(State, State)>& join) const;

  Function identity_, lift_, combine_, append_;
};

}  // namespace cubefold
