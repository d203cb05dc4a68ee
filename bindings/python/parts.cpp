#include "parts.h"

#include <cubefold/ir/fail.h>
#include <cubefold/reduce/operation/fold.h>
#include <cubefold/reduce/operation/graph.h>

#include <algorithm>

namespace cubefold::python {
namespace {

Types types_for(Type accumulation, Type index) { return {accumulation, accumulation, accumulation, index}; }

/// An operation that is one instruction, which only adds.
struct Adding {
  explicit Adding(const Operation& operation) : name(operation.name()) {
    const Graph& graph = graph_of(operation);
    if (graph.steps.size() != 1 || !graph.steps[0].instruction || graph.traits.k ||
        std::ranges::count(graph.traits.results, Result::Index) > 0)
      refuse();
    instruction = graph.steps[0].instruction;
    const Types types = types_for(f32, u32);
    const Fold fold(instruction->for_types(types), types);
    if (!fold.only_adds() || fold.uses_index()) refuse();
    values = fold.state().size();
  }

  [[noreturn]] void refuse() const {
    unsupported(
        "{} has no derivative over segments or keys, or as a scan: that takes a plain instruction whose "
        "combine only adds, and which uses no index and has no gradient of its own",
        name);
  }

  Values lift(const Operands& given) const {
    const Types types = types_for(given.count.type(), given.index.type());
    const Instruction& typed = instruction->for_types(types);
    const Values results(std::vector(typed.traits().results.size(), given.count));
    if (!typed.gradient({given.inputs, given.index, given.count, results, results}).empty()) refuse();
    return each(typed.lift_all(given.inputs, given.index),
                [&](const Value& x) { return cast(types.accumulation, x); });
  }

  Values finish(const Operands& given) const {
    const Types types = types_for(given.count.type(), given.index.type());
    const Instruction& typed = instruction->for_types(types);
    State state;
    for (const Type type : Fold(typed, types).state())
      state.push_back(cast(type, given.inputs[state.size()]));
    return typed.finish_as(types.output, state, cast(types.index, given.inputs.back()));
  }

  std::string name;
  std::shared_ptr<const Instruction> instruction;
  std::size_t values = 0;  ///< In a state.
};

}  // namespace

Operation lift_of(const Operation& operation) {
  return derived(operation, "lift", [&] {
    const Adding adding(operation);
    return fuse(adding.name + "_lift", {operation.inputs(), {adding.values, {.like = 0}}},
                std::bind_front(&Adding::lift, adding));
  });
}

Operation finish_of(const Operation& operation) {
  return derived(operation, "finish", [&] {
    const Adding adding(operation);
    const FuseShape shape{.inputs = adding.values + 1,
                          .outputs = {operation.outputs(), {.like = 0}},
                          .constants = {adding.values}};
    return fuse(adding.name + "_finish", shape, std::bind_front(&Adding::finish, adding));
  });
}

}  // namespace cubefold::python
