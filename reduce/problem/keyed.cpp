#include <cubefold/ir/fail.h>
#include <cubefold/reduce/problem/keyed.h>
#include <cubefold/reduce/problem/shapes.h>

namespace cubefold {

void check_keyed_options(const Request& request) {
  const Options& options = request.options;
  if ((options.where || options.initial) &&
      (request.operation.is_fused() || is_grouping(graph_of(request.operation))))
    unsupported("it takes no where and no initial value, which are for reductions");
  if (options.where && options.fill)
    unsupported("where goes with no fill, which is for segments and keys that are empty");
  if (options.initial && (options.scan || options.fill || options.into_output))
    unsupported("an initial value goes with no scan or fill, nor with folding into the output");
  const bool is_plain = !options.gather && !options.weights && !options.fill && !options.into_output;
  if (is_grouping(graph_of(request.operation)) && (!options.keys || options.keys->are_grouped || !is_plain))
    invalid("it takes keys and their size, and nothing else");
  if (options.keys && options.segments) invalid("there are both keys and segments: give one or the other");
  if ((options.keys || !is_plain) && (options.scan || request.operation.is_fused()))
    unsupported(
        "a scan or a fused function takes no keys, gather, weights or fill, and folds into no output");
  if (!is_plain && !options.keys && !options.segments)
    invalid("gather, weights, fill and folding into the output are for segments and keys");
  if (options.fill && options.into_output)
    invalid("an output that is folded into keeps what it has, and takes no fill");
  if (options.keys && (options.keys->size < 0 || options.keys->size > Keys::max_size))
    invalid("the keys' size is {}: use 0 to {}", options.keys->size, Keys::max_size);
}

void check_positions(const TensorSpec& spec, std::string_view what) {
  if (!spec.type.is_integer() || spec.type.bytes() < 4 || spec.shape.size() != 1)
    invalid("{} are a 1-d tensor of i32, i64, u32 or u64, not {} {}", what, spec.type,
            shape_text(spec.shape));
}

Request with_weights_fused(Request request) {
  const Operation plain = std::exchange(request.operation, weighted(request.operation));
  const TensorSpec& x = request.inputs[0];
  TensorSpec& weights = request.inputs[1];
  if (weights.shape.size() != 1) invalid("the weights are 1-d, not {}", shape_text(weights.shape));
  const ReducedAxes axes(x.shape, request.options.axes.value_or(Axes{0}), true);
  const Extents ones(axes.kept.size(), 1);
  weights = {weights.type, axes.spread(ones, weights.shape[0]), axes.spread(ones, strides_of(weights)[0])};

  // The products are wider than a narrow float, and the results need not be.
  const auto keeps_type = [&](const Graph::Step& step) {
    return step.instruction && step.instruction->output_type(x.type) == x.type;
  };
  if (x.type.is_float() && !x.type.is_fp8() && request.outputs.empty() && !request.options.output_type &&
      std::ranges::all_of(graph_of(plain).steps, keeps_type))
    request.options.output_type = x.type;
  return request;
}

void check_empty_results(const Problem& problem) {
  const Signature& signature = *problem.signature;
  const Graph& graph = signature.graph();
  const bool has_first = problem.into_output || problem.initial;
  if ((problem.fill || has_first) && (graph.gives_states || graph.takes_states()))
    unsupported("unfinished states take no fill or initial value, and fold into no output");
  for (std::size_t i = 0; i < signature.outputs().size(); ++i) {
    const Type type = signature.outputs()[i];
    const std::optional<double> value = problem.fill ? problem.fill : problem.initial;
    if (value && graph.traits.results[i] == Result::Value && !type.is_float() &&
        decode(type, encode(type, *value)) != *value)
      invalid("the {} is {}, which is not a value of {}", problem.fill ? "fill" : "initial value", *value,
              type);
  }
  if (!has_first) return;
  const bool has_one_fold = signature.results() == std::vector{Result::Value} &&
                            graph.steps.back().instruction != nullptr &&
                            graph.steps.back().arguments.size() == (graph.is_masked ? 2 : 1);
  if (!has_one_fold || graph.traits.k) {
    unsupported("only an instruction of one input and one value, with no fused write, can {}",
                problem.initial ? "take an initial value" : "fold into its output");
  }
  const Type output = working_type(signature.outputs()[0]), held = signature.types().accumulation;
  const bool is_held = held == output || signature.types().input == output ||
                       (held.bytes() > output.bytes() && (held.is_float() || !output.is_float()));
  if (!is_held && (problem.into_output || decode(held, encode(held, *problem.initial)) != *problem.initial))
    unsupported("it works in {}, which cannot hold what an output of {} has: convert the input first", held,
                output);
}

Request with_keys_grouped(Request request) {
  const std::int64_t count = request.inputs.back().shape[0];
  request.inputs.back() = {position_type(count), {count}};
  request.inputs.push_back({position_type(count), {request.options.keys.value().size + 1}});
  request.options.keys.value().are_grouped = true;
  return request;
}

void Problem::analyse_group(const Request& request, bool wide) {
  const TensorSpec& given = request.inputs[0];
  check_positions(given, "keys");
  const std::int64_t count = given.shape[0];
  operands = {{Role::Keys, given}};
  for (const std::int64_t length : {count, segment_count + 1}) {
    const std::size_t i = operands.size() - 1;
    const Type type = output_type(request, i, request.options.index_type).value_or(position_type(count));
    const TensorSpec spec = request.outputs.empty() ? TensorSpec{type, {length}} : request.outputs[i];
    check_index_type(type, count + 1);
    if (spec.shape != Extents{length})
      invalid("output {} has shape {}, where the result's is {}", i, shape_text(spec.shape), length);
    if (overlaps_itself(spec)) invalid("output {} overlaps itself: give each element its own memory", i);
    operands.push_back({Role::Results, spec});
  }
  wide = wide || std::ranges::any_of(operands, needs_wide, &TensorOperand::spec);
  signature = signature_of(request.operation, {{given.type}, {}, {type_of(1), type_of(2)}, wide ? u64 : u32});
  layout = analyse({count}, {true}, std::array{strides_of(given), Extents{0}, Extents{0}},
                   {0, false, false, true});
}

}  // namespace cubefold
