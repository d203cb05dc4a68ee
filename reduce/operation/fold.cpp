#include <cubefold/ir/fail.h>
#include <cubefold/ir/tracer.h>
#include <cubefold/reduce/operation/fold.h>
#include <cubefold/reduce/operation/mistakes.h>

#include <algorithm>

namespace cubefold {
namespace {

bool computes_float(const Node& node) { return info(node.op).form == Form::Lanewise && node.type.is_float(); }

}  // namespace

Fold::Fold(const Instruction& instruction, const Types& types)
    : instruction_(&instruction),
      types_(types),
      inputs_(instruction.traits().inputs),
      identity_(authors_function(
          {}, [&](const Values& /*none*/) { return splat(instruction.identity(types), 1); })),
      lift_(traced_lift()),
      combine_(traced_join("combine", &Instruction::combine)),
      append_(traced_join("append", &Instruction::append)) {}

Function Fold::traced(std::string_view name, const std::vector<Type>& parameters,
                      const std::function<State(const Values&)>& body) const {
  if (state().empty()) invalid("identity gives an empty state");
  return authors_function(parameters, [&](const Values& arguments) {
    const State given = body(arguments);
    check_types(name, given, "identity", identity());
    return given;
  });
}

Function Fold::traced_lift() const {
  std::vector<Type> parameters(inputs_, types_.accumulation);
  parameters.push_back(types_.index);
  return traced("lift", parameters,
                [&](const Values& x) { return instruction_->lift_all(x.part(0, inputs_), x.back()); });
}

Function Fold::traced_join(std::string_view name, State (Instruction::*join)(State, State) const) const {
  const std::size_t size = state().size();
  std::vector<Type> two = state();
  for (const Type type : state()) two.push_back(type);
  return traced(name, two, [&](const Values& both) {
    return (instruction_->*join)(both.part(0, size), both.part(size, size));
  });
}

bool Fold::computes_floats() const { return std::ranges::any_of(combine_.nodes(), computes_float); }

bool Fold::rounds() const {
  return std::ranges::any_of(combine_.nodes(), [](const Node& node) {
    constexpr std::array exact{Op::Min, Op::Max, Op::Neg, Op::Abs};
    return computes_float(node) && std::ranges::count(exact, node.op) == 0;
  });
}

bool Fold::only_adds() const {
  const auto size = static_cast<NodeId>(state().size());
  for (NodeId i = 0; i < size; ++i) {
    const Node& node = combine_.nodes()[combine_.results()[i]];
    if (node.op != Op::Add || !std::ranges::is_permutation(node.operands, std::array{i, size + i}))
      return false;
  }
  return computes_floats();
}

State Fold::lift(const Values& elements, const Value& index) const {
  const InStage stage("lift");
  return lift_(joined(each(elements, [&](const Value& x) { return cast(types_.accumulation, x); }), {index}));
}

State Fold::combine(const State& a, const State& b) const {
  const InStage stage("combine");
  return combine_(joined(a, b));
}

State Fold::append(const State& a, const State& b) const {
  const InStage stage("combine");
  return append_(joined(a, b));
}

State Fold::begin(const TileForm& form) const {
  const InStage stage("combine");
  return inputs_ > 1 ? splat(identity(), form.lanes) : instruction_->begin({form, types_});
}

State Fold::step(const State& state, const TileForm& form, const InputTile& tile) const {
  if (inputs_ > 1) return plain_step(state, tile, form.lanes);
  Tile own{{form, types_}, {}, tile.indices, tile.valid};
  for (const Values& line : tile.lines) own.lines.push_back(line[0]);
  Tracer& tracer = Tracer::current(Where::current());
  const std::size_t first = tracer.nodes().size();
  const State after = instruction_->step(state, own);
  tracer.name_stage(first, "combine");  // an author's hook lifts and combines at once
  check_types("step", after, "begin", begin(form));
  return after;
}

State Fold::end(const State& state, const TileForm& form) const {
  const InStage stage("combine");
  return inputs_ > 1 ? state : instruction_->end(state, {form, types_});
}

State Fold::plain_step(const State& state, const InputTile& tile, int lanes) const {
  return lift_and_combine(state, tile, splat(identity(), lanes), std::bind_front(&Fold::lift, this),
                          [&](const State& a, const State& b) { return splat(combine(a, b), lanes); });
}

}  // namespace cubefold
