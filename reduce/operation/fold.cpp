#include <cubefold/ir/fail.h>
#include <cubefold/reduce/operation/fold.h>
#include <cubefold/reduce/operation/mistakes.h>

namespace cubefold {

Fold::Fold(const Instruction& instruction, const Types& types)
    : identity_(authors_function(
          {}, [&](const Values& /*none*/) { return splat(instruction.identity(types), 1); })),
      lift_(traced("lift", {types.accumulation, types.index},
                   [&](const Values& x) { return instruction.lift(x[0], x[1]); })),
      combine_(traced_join("combine", std::bind_front(&Instruction::combine, &instruction))),
      append_(traced_join("append", std::bind_front(&Instruction::append, &instruction))) {}

Function Fold::traced(std::string_view name, const std::vector<Type>& parameters,
                      const std::function<State(const Values&)>& body) const {
  if (state().empty()) invalid("identity gives an empty state");
  return authors_function(parameters, [&](const Values& arguments) {
    const State given = body(arguments);
    check_types(name, given, "identity", identity());
    return given;
  });
}

Function Fold::traced_join(std::string_view name, const std::function<State(State, State)>& join) const {
  const std::size_t size = state().size();
  std::vector<Type> two = state();
  for (const Type type : state()) two.push_back(type);
  return traced(name, two,
                [&](const Values& both) { return join(both.part(0, size), both.part(size, size)); });
}

}  // namespace cubefold
