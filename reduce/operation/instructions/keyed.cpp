// What reductions by key add to an operation: weights, and the grouping of keys.
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/operation/graph.h>
#include <cubefold/reduce/operation/instructions/builtin.h>
#include <cubefold/reduce/operations.h>

namespace cubefold {
namespace {

/// It settles types and has a name. The sort does the work.
struct Group final : Instruction {
  std::string name() const override { return "group"; }
  Traits traits() const override {
    return {.results = {Result::Index, Result::Index}, .keeps_input_type = true};
  }
  State identity(Types t) const override { return {constant(t.index, 0)}; }
  State lift(Value /*x*/, Value index) const override { return {constant(index.type(), 1)}; }
  State combine(State a, State b) const override { return {a[0] + b[0]}; }
  State finish(State s, Value count) const override { return {s[0], count}; }
};

Type product_type(Type x, Type weight) {
  if (!x.is_float() && !weight.is_float()) return x.is_unsigned() && weight.is_unsigned() ? u64 : i64;
  return x.is_float() && x != f64 && weight != f64 ? f32 : f64;
}

}  // namespace

const Operation& ops::group() { return the_operation<Group>(); }

bool is_grouping(const Graph& graph) {
  return graph.steps.size() == 1 && graph.steps[0].instruction == graph_of(ops::group()).steps[0].instruction;
}

Operation weighted(const Operation& operation) {
  if (operation.reduced_inputs() != 1)
    invalid("weights are for an operation of one input, and this has {}", operation.reduced_inputs());
  const auto product = [](const Values& x) {
    const Type type = product_type(x[0].type().scalar(), x[1].type().scalar());
    return cast(type, x[0]) * cast(type, x[1]);
  };
  return derived(operation, "weighted", [&] { return fuse_read(operation, 2, product); });
}

}  // namespace cubefold
