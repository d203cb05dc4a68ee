// Leaves elements out of any operation.
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/operation/graph.h>
#include <cubefold/reduce/operation/instructions/per_types.h>

namespace cubefold {
namespace {

/// Its state is the other instruction's, and then the count of the elements that were taken.
class Masked final : public Instruction {
 public:
  explicit Masked(std::shared_ptr<const Instruction> whole, Types types = {})
      : whole_(std::move(whole)), types_(types) {}
  const Instruction& for_types(Types t) const override { return typed_.get<Masked>(t, whole_); }

  std::string name() const override { return whole_->name(); }
  Traits traits() const override {
    Traits traits = whole_->traits();
    ++traits.inputs;
    traits.is_sum = false;
    traits.ranks.reset();
    return traits;
  }
  Type output_type(Type input) const override { return whole_->output_type(input); }
  Type accumulation_type(Type input, Type output) const override {
    return whole_->accumulation_type(input, output);
  }
  Type converted_type(Type input, Type output) const override {
    return whole_->converted_type(input, output);
  }
  Empty when_empty(Types t) const override { return inner().when_empty(t); }

  State identity(Types t) const override { return joined(inner().identity(t), {constant(t.index, 0)}); }
  State lift_all(Values x, Value index) const override {
    const Value is_taken = cast(boolean, x.back());
    const State lifted = inner().lift_all(own(x), index);
    return joined(select(is_taken, lifted, inner().identity(types_)), {cast(index.type(), is_taken)});
  }
  State combine(State a, State b) const override {
    const State both = inner().combine(own(a), own(b));
    return joined(both, {a.back() + b.back()});
  }
  State finish(State s, Value /*count*/) const override { return inner().finish(own(s), s.back()); }
  State finish_as(Type output, State s, Value /*count*/) const override {
    return inner().finish_as(output, own(s), s.back());
  }

 private:
  const Instruction& inner() const { return whole_->for_types(types_); }
  static Values own(const Values& values) { return values.part(0, values.size() - 1); }

  std::shared_ptr<const Instruction> whole_;
  Types types_;
  PerTypes typed_;
};

}  // namespace

Operation masked(const Operation& operation) {
  return derived(operation, "masked", [&] {
    Graph graph = graph_of(operation);
    if (graph.takes_states()) invalid("where is for elements, and these are states");
    for (Graph::Step& step : graph.steps) {
      if (!step.instruction) continue;
      step.instruction = std::make_shared<const Masked>(step.instruction);
      step.arguments.push_back({Graph::Source::Kind::Element, graph.elements});
    }
    ++graph.elements;
    graph.is_masked = true;
    graph.traits.is_sum = false;
    graph.traits.ranks.reset();
    return Operation(std::move(graph));
  });
}

}  // namespace cubefold
