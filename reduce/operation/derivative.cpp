// The derivative of a fused function, by going back over its tape and tracing each node's chain rule after
// it.
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/operation/mistakes.h>
#include <cubefold/reduce/operation/slopes.h>
#include <cubefold/reduce/operation/tape.h>
#include <cubefold/reduce/operations.h>

#include <algorithm>

namespace cubefold {
namespace {

class Backpropagation {
 public:
  /// Only gradients that lead to `wanted` are worked out.
  Backpropagation(Tape& tape, const Nodes& wanted, Value count)
      : tape_(tape), wanted_(wanted), count_(count) {}

  /// Adds to a node's gradient. A value of the row that each element uses gets the sum of their gradients.
  void add(NodeId node, const Value& gradient, bool is_of_each_element) {
    if (gradient.empty() || !is_active(node)) return;
    auto& all = is_of_each_element && !tape_.varies(node) ? unfolded_ : gradients_;
    const Value term = cast(tape_.accumulation, gradient);
    if (const auto [found, is_new] = all.emplace(node, term); !is_new) found->second = found->second + term;
  }

  /// Passes on the gradients of all the nodes so far from `first` on.
  void run(NodeId first) {
    tape_.catch_up();
    for (auto node = static_cast<NodeId>(tape_.nodes.size()); node-- > first;) {
      if (!is_active(node)) continue;
      if (const Tape::RowFold* fold = tape_.fold_of(node)) {
        if (node == fold->results[0]) pass_through(Tape::RowFold(*fold));
      } else if (tape_.nodes[node].op != Op::Scalar && has_gradient(node)) {
        pass_through(node);
      }
    }
  }

  Value gradient_of(NodeId node) {
    if (const auto terms = unfolded_.extract(node)) add(node, fold(ops::sum(), terms.mapped()), false);
    return gradients_.contains(node) ? gradients_.at(node) : constant(tape_.accumulation, 0);
  }

 private:
  bool has_gradient(NodeId node) const { return gradients_.contains(node) || unfolded_.contains(node); }

  Nodes sources_of(NodeId node) const {
    if (const Tape::RowFold* fold = tape_.fold_of(node)) return fold->arguments;
    const auto call = tape_.tracer().calls().find(node);
    return call != tape_.tracer().calls().end() ? call->second.arguments : tape_.nodes[node].operands;
  }

  /// Whether it follows from a wanted input by way of floats.
  bool is_active(NodeId node) {
    tape_.catch_up();
    for (auto id = static_cast<NodeId>(is_active_.size()); id <= node; ++id) {
      const bool follows =
          std::ranges::any_of(sources_of(id), [&](NodeId source) { return is_active_[source]; });
      is_active_.push_back(tape_.nodes[id].type.is_float() &&
                           (follows || std::ranges::count(wanted_, id) > 0));
    }
    return is_active_[node];
  }

  Values widened(const Nodes& nodes) const {
    return each(tape_.values_of(nodes), [&](const Value& x) { return cast(tape_.widened(x.type()), x); });
  }

  void pass_through(NodeId node) {
    const Value gradient = gradient_of(node);
    const Nodes sources = sources_of(node);
    const Values x = widened(sources);
    const Value y = widened({node})[0];
    const auto call = tape_.tracer().calls().find(node);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (!is_active(sources[i])) continue;
      add(sources[i],
          call != tape_.tracer().calls().end() ? chain_rule(call->second.name, x, y, gradient, i)
                                               : chain_rule(tape_.nodes[node].op, x, y, gradient, i),
          tape_.varies(node));
    }
  }

  void pass_through(const Tape::RowFold& folded) {
    if (std::ranges::none_of(folded.results, [&](NodeId result) { return has_gradient(result); })) return;
    Backward backward{tape_.values_of(folded.arguments),
                      tape_.tracer().value(tape_.index),
                      count_,
                      widened(folded.results),
                      {}};
    for (const NodeId result : folded.results) backward.gradients.push_back(gradient_of(result));
    const Values given = folded.instruction->gradient(backward);
    if (given.empty()) return pass_through_sums(folded, backward);
    if (given.size() != folded.arguments.size()) {
      mistake(folded.where, fmt::format("the gradient of {} gives {} values for {} input(s)",
                                        folded.instruction->name(), given.size(), folded.arguments.size()));
    }
    for (std::size_t i = 0; i < given.size(); ++i) add(folded.arguments[i], given[i], true);
  }

  /// Traces the fold again as its lift, plain sums and its finish, and goes back over those.
  void pass_through_sums(const Tape::RowFold& folded, const Backward& backward) {
    const Type type = tape_.accumulation;
    const Types types{type, type, type, tape_.typing.index};
    const Instruction& instruction = folded.instruction->for_types(types);
    if (!Fold(instruction, types).only_adds()) {
      mistake(folded.where, fmt::format("the fold by {} has no derivative: give its instruction a `gradient`",
                                        instruction.name()));
    }
    const auto first = static_cast<NodeId>(tape_.tracer().nodes().size());
    const State lifted = instruction.lift_all(
        each(backward.elements, [&](const Value& x) { return cast(type, x); }), backward.index);
    const State sums = each(lifted, [](const Value& x) { return cast(x.type(), fold(ops::sum(), x)); });
    const Nodes results =
        tape_.nodes_of(instruction.finish_as(type, sums, tape_.tracer().value(tape_.count)));
    for (std::size_t i = 0; i < results.size(); ++i) add(results[i], backward.gradients[i], false);
    run(first);
  }

  Tape& tape_;
  Nodes wanted_;
  Value count_;
  std::vector<bool> is_active_;  // by node
  std::map<NodeId, Value> gradients_, unfolded_;
};

Values trace_gradients(const FusedFunction& forward, const std::vector<std::size_t>& wanted,
                       const Operands& given) {
  Tape& tape = Tape::current(Where::current());
  const std::size_t inputs = forward.shape.inputs;
  const Operands own{
      given.inputs.part(0, inputs),
      given.scalars,
      given.index,
      given.count,
      given.row_length,
      {tape.typing.inputs.begin() + static_cast<std::ptrdiff_t>(inputs), tape.typing.inputs.end()}};
  const Nodes outputs = tape.nodes_of(forward.body(own));
  tape.catch_up();
  if (outputs.size() != own.outputs.size())
    invalid("the fused function gives {} values, and was declared with {} outputs", outputs.size(),
            own.outputs.size());

  Nodes starts;
  for (const std::size_t input : wanted) starts.push_back(tape.inputs[input]);
  Backpropagation backward(tape, starts, given.count);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const FusedOutput& declared = forward.shape.outputs[i];
    if (declared.is_saved) continue;
    if (tape.is_total(outputs[i]) || declared.is_summed)
      blame(tape.values_of({outputs[i]}),
            "a result across rows, such as a loss that is reduced, has no derivative: take that of the rows' "
            "own results");
    const bool is_full_size = tape.is_full_size(declared, outputs[i]);
    if (!is_full_size && tape.typing.spreads[inputs + i].varies)
      invalid(
          "output {} has a value for each row, and its gradient varies along the row: give that the reduced "
          "axes, with extent 1",
          i);
    backward.add(outputs[i], given.inputs[inputs + i], is_full_size);
  }
  backward.run(0);
  Values gradients;
  for (const NodeId start : starts) gradients.push_back(backward.gradient_of(start));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (forward.shape.outputs[i].is_saved) tape.take_from_input(outputs[i], inputs + i);
  }
  return gradients;
}

/// Each output's gradient is viewed as that output is.
void arrange_with_gradients(const FuseShape& forward, std::span<TensorSpec> inputs, Axes& axes) {
  const std::span<TensorSpec> own = inputs.first(forward.inputs);
  for (std::size_t i = 0; i < forward.outputs.size(); ++i) {
    if (const auto like = forward.outputs[i].like)
      inputs[forward.inputs + i] = viewed_like(forward, own, axes, *like, inputs[forward.inputs + i]);
  }
  forward.arrange(own, axes);
}

Operation derive(const Graph& graph) {
  const std::shared_ptr<const FusedFunction> forward = graph.fused;
  const FuseShape& before = forward->shape;
  FuseShape shape{before.inputs + before.outputs.size(), {}, before.scalars, before.axes};
  std::vector<std::size_t> wanted;
  for (std::size_t input = 0; input < before.inputs; ++input) {
    if (std::ranges::count(before.constants, input) > 0) continue;
    wanted.push_back(input);
    shape.outputs.push_back({.like = input, .is_summed = true});
  }
  if (wanted.empty()) invalid("{} has no derivative, since all its inputs are constants", graph.name);
  shape.constants = before.constants;
  if (before.arrange)
    shape.arrange = [forward](std::span<TensorSpec> inputs, Axes& axes) {
      arrange_with_gradients(forward->shape, inputs, axes);
    };
  return fuse(graph.name + "_backward", shape,
              [=](const Operands& given) { return trace_gradients(*forward, wanted, given); });
}

/// The fused function that gives the values of a plain operation.
Operation as_function(const Graph& graph) {
  const std::vector<Result>& results = graph.traits.results;
  const std::size_t values = std::ranges::count(results, Result::Value);
  if (values == 0) invalid("{} gives only indices, which have no derivative", graph.name);
  return fuse(graph.name, {graph.elements, std::vector<FusedOutput>(values)},
              [plain = Operation(graph)](const Operands& given) {
                Values kept;
                for (std::size_t i = 0; const Value& result : folds(plain, given.inputs, {}, Where())) {
                  if (plain.traits().results[i++] == Result::Value) kept.push_back(result);
                }
                return kept;
              });
}

}  // namespace

Operation derivative(const Operation& function) {
  return derived(function, "derivative", [&] {
    return derive(graph_of(function.is_fused() ? function : as_function(graph_of(function))));
  });
}

}  // namespace cubefold
