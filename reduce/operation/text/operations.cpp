// Makes an operation of a script's definition.
#include <cubefold/ir/function.h>
#include <cubefold/reduce/operation/instructions/per_types.h>
#include <cubefold/reduce/operation/text/script.h>

#include <algorithm>
#include <numeric>

namespace cubefold::script {
namespace {

using Shared = std::shared_ptr<const Definition>;

class Scripted final : public Instruction {
 public:
  explicit Scripted(Shared definition) : definition_(std::move(definition)) {}
  Scripted(Shared definition, Types types)
      : definition_(std::move(definition)),
        types_(types),
        working_(types.accumulation.is_float() ? types.accumulation : f64),
        state_(state_types()) {}
  const Instruction& for_types(Types t) const override { return typed_.get<Scripted>(t, definition_); }

  std::string name() const override { return definition_->name; }
  Traits traits() const override { return definition_->traits; }
  Type output_type(Type input) const override {
    return definition_->output.value_or(Instruction::output_type(input));
  }

  State identity(Types /*t*/) const override { return state_from("identity", {}); }
  State lift_all(Values x, Value index) const override { return state_from("lift", joined(x, {index})); }
  State combine(State a, State b) const override { return state_from("combine", joined(a, b)); }
  State finish(State s, Value count) const override {
    const Function& finish = function("finish");
    State results = finish.values(joined(s, {cast(working_, count, finish.where)}), working_);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (definition_->traits.results[i] == Result::Index && results[i].type() != types_.index)
        results[i] = cast(i64, results[i], finish.where);
    }
    return results;
  }
  Values gradient(const Backward& fold) const override {
    if (!definition_->functions.contains("gradient")) return {};
    const Values known = joined(joined(fold.elements, fold.results), fold.gradients);
    return function("gradient").values(joined(known, {fold.count}), fold.count.type());
  }

 private:
  const Function& function(std::string_view name) const { return definition_->functions.at(name); }

  State state_from(std::string_view name, const Values& arguments) const {
    State state;
    for (const Operand& term : function(name).trace(arguments, working_))
      state.push_back(as(state_.at(state.size()), term));
    return state;
  }

  /// Where the identity is a plain number, a value has the type that lift gives it. Bools are counted.
  std::vector<Type> state_types() const {
    std::vector<Type> parameters(definition_->traits.inputs, types_.accumulation), types;
    parameters.push_back(types_.index);
    const cubefold::Function probe(parameters, [&](const Values& x) {
      const Terms nothing = function("identity").trace({}, working_),
                  one = function("lift").trace(x, working_);
      for (std::size_t i = 0; i < nothing.size(); ++i) {
        const Value *typed = std::get_if<Value>(&nothing[i].what), *lifted = std::get_if<Value>(&one[i].what);
        Type type =
            typed != nullptr ? typed->type() : (lifted != nullptr ? lifted->type() : types_.accumulation);
        if (typed == nullptr && type.is_bool())
          type = std::holds_alternative<double>(nothing[i].what) ? working_ : i64;
        types.push_back(working_type(type));
      }
      return Values();
    });
    return types;
  }

  Shared definition_;
  Types types_;
  Type working_;  // what integers become where a float is needed
  std::vector<Type> state_;
  PerTypes typed_;
};

/// The first fold's axes are the function's default, and no axes stand for all. The folds that agree with it
/// then run over whichever the caller names.
void settle_axes(FuseShape& shape, Function& body) {
  std::vector<std::optional<Axes>*> named;
  for (Step& step : body.steps) {
    if (auto* folding = std::get_if<Folding>(&step.action)) named.push_back(&folding->axes);
  }
  if (named.empty()) return;
  const std::optional<Axes> first = *named[0];
  shape.axes = first.value_or(Axes{});
  if (std::ranges::all_of(named, [&](const std::optional<Axes>* axes) { return *axes == first; })) {
    for (std::optional<Axes>* axes : named) axes->reset();
  }
  if (first) return;
  shape.arrange = [](std::span<TensorSpec> inputs, Axes& axes) {
    if (!axes.empty()) return;
    for (const TensorSpec& input : inputs) axes.resize(std::max(axes.size(), input.shape.size()));
    std::iota(axes.begin(), axes.end(), 0);
  };
}

Operation fused_function(const Definition& definition) {
  Function body = definition.functions.at("body");
  FuseShape shape{definition.traits.inputs, std::vector<FusedOutput>(body.results.size()),
                  definition.scalars};
  settle_axes(shape, body);
  return fuse(definition.name, shape, [body](const Operands& given) {
    return body.values(joined(joined(given.inputs, given.scalars), {given.index}), given.count.type());
  });
}

/// The parser has seen that the last step is the only fold.
Operation reduction(const Definition& definition) {
  Function read = definition.functions.at("body");
  const Step last = read.steps.back();
  read.steps.pop_back();
  read.results = last.arguments;
  const auto elements_of = [read](const Reading& x) {
    const std::vector<Type> types = x.elements.types();
    const bool is_single = std::ranges::any_of(types, &Type::is_float) && std::ranges::count(types, f64) == 0;
    const Type working = is_single ? f32 : f64;
    const auto widened = [&](const Value& value) {
      return value.type().is_float() ? cast(working, value, read.where) : value;
    };
    return read.values(each(joined(joined(x.elements, x.scalars), {x.index}), widened), working);
  };
  ReadShape shape{definition.traits.inputs};
  for (const FusedScalar& scalar : definition.scalars) shape.scalars.push_back(scalar.type);
  return renamed(fuse_read(std::get<Folding>(last.action).operation, shape, elements_of), definition.name);
}

}  // namespace

Operation operation_of(Definition definition) {
  if (definition.kind == Definition::Kind::Reduction) return reduction(definition);
  if (definition.kind == Definition::Kind::Fused) return fused_function(definition);
  const auto shared = std::make_shared<const Definition>(std::move(definition));
  const Operation operation = make_operation<Scripted>(shared);
  return shared->length ? for_each_entry(operation, *shared->length) : operation;
}

}  // namespace cubefold::script
