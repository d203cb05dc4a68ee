#include <cubefold/reduce/operations.h>
#include <cubefold/reduce/routines/fused/totals.h>
#include <cubefold/runtime/lru.h>

namespace cubefold::fused {
namespace {

/// A request whose tensors are parts of the fused function's, or of its workspace.
class Inner {
 public:
  Inner(const Context& outer, const Operation& operation)
      : outer_(outer), request_{operation, {}, {.axes = Axes()}} {}

  void reduce_axis(std::size_t axis) { request_.options.axes->push_back(static_cast<int>(axis)); }

  void add_leftover(const TensorSpec& spec, const Binding& place) {
    request_.inputs.push_back(spec);
    sources_.push_back(place);
    misalignments_.push_back(0);
  }

  /// The view has all of the operand's elements, and starts where the layout does.
  void add_operand(std::size_t i, Extents shape, Extents strides) {
    const Problem& problem = outer_.problem;
    const Type type = problem.type_of(i);
    (problem.operands[i].is_output() ? request_.outputs : request_.inputs)
        .push_back({type, std::move(shape), std::move(strides)});
    sources_.push_back({Binding::From::Operand, i});
    misalignments_.push_back(static_cast<int>(
        (outer_.misalignments[i] + problem.layout.origins[i] * type.bytes()) & (line_alignment - 1)));
  }

  void add_to(Schedule& schedule, std::size_t spare_from) const {
    schedule.add_reduction({Problem(request_, outer_.problem.is_wide()), outer_.device, misalignments_},
                           sources_, spare_from);
  }

 private:
  const Context& outer_;
  Request request_;
  std::vector<Binding> sources_;
  Misalignments misalignments_;
};

const Tape::Output& output_of(const Problem& problem, std::size_t total) {
  return problem.signature->formula()->tape().outputs[total];
}

/// The dimensions that a total's terms lie in, innermost first.
std::vector<Dim> dims_of(const Problem& problem, std::size_t total, const Leftovers& leftovers) {
  if (leftovers.partials.contains(total)) return leftovers.dims;
  std::vector<Dim> dims = problem.layout.kept;
  if (output_of(problem, total).varies)
    dims.insert(dims.end(), problem.layout.reduced.begin(), problem.layout.reduced.end());
  return dims;
}

Inner total_of_nothing(const Context& context, std::size_t total) {
  const Problem& problem = context.problem;
  const std::size_t operand = problem.first_output() + total;
  const Operation operation = output_of(problem, total).operation.value_or(ops::sum());
  const TensorSpec& spec = problem.operands[operand].spec;
  Extents shape = spec.shape;
  shape.push_back(0);
  Inner inner(context, operation);
  inner.reduce_axis(spec.shape.size());
  for (std::size_t i = 0; i < operation.inputs(); ++i)
    inner.add_leftover({problem.signature->types().accumulation, shape}, {});
  inner.add_operand(operand, spec.shape, spec.strides);
  return inner;
}

/// The sum of each of so many inputs.
Operation sums(std::size_t count) {
  static Lru<std::size_t, Operation> made(max_operands);
  return made.get(count, [&] {
    std::vector<Operation> each;
    for (std::size_t i = 0; i < count; ++i)
      each.push_back(fuse_read(ops::sum(), count, [i](const Values& x) { return x[i]; }));
    return together(each);
  });
}

/// Adds up the partial sums, or else works the terms out again from the inputs and the saved values. The
/// totals all have one shape.
Inner totals_of_terms(const Context& context, const std::vector<std::size_t>& totals,
                      const Leftovers& leftovers) {
  const Problem& problem = context.problem;
  const Formula& formula = *problem.signature->formula();
  const bool has_partials = leftovers.partials.contains(totals[0]);
  const std::vector<Dim> dims = dims_of(problem, totals[0], leftovers);
  Inner inner(context, has_partials ? sums(totals.size()) : formula.totals(totals));
  const auto strides_in = [&](std::size_t operand) {
    Extents strides;
    for (const Dim& dim : dims) strides.push_back(dim.strides[operand]);
    return strides;
  };

  Extents shape, kept, leftover_strides(dims.size(), 0);
  for (std::int64_t stride = 1; const Dim& dim : dims) {
    const std::size_t axis = shape.size();
    const bool is_reduced = dim.strides[problem.first_output() + totals[0]] == 0;
    if (is_reduced) inner.reduce_axis(axis);
    shape.push_back(dim.extent);
    kept.push_back(is_reduced ? 1 : dim.extent);
    if (!has_partials && axis >= problem.layout.kept.size()) continue;
    leftover_strides[axis] = stride;
    stride *= axis == 0 ? ceil_div(dim.extent, leftovers.lanes) * leftovers.lanes : dim.extent;
  }

  const auto add_leftover = [&](Type type, const Binding& place) {
    inner.add_leftover({type, shape, leftover_strides}, place);
  };
  if (has_partials) {
    for (const std::size_t total : totals)
      add_leftover(problem.signature->types().accumulation, leftovers.partials.at(total));
  } else {
    for (const std::size_t input : problem.with_role(Role::Elements)) {
      if (output_of(problem, totals[0]).varies) inner.add_operand(input, shape, strides_in(input));
    }
    const std::vector<Type> types = formula.ending().saved.result_types();
    for (std::size_t i = 0; i < types.size(); ++i) add_leftover(types[i], leftovers.saved[i]);
  }
  for (const std::size_t total : totals)
    inner.add_operand(problem.first_output() + total, kept, strides_in(problem.first_output() + total));
  return inner;
}

}  // namespace

void add_totals(Schedule& schedule, const Context& context, const Leftovers& leftovers) {
  const Problem& problem = context.problem;
  const std::size_t spare_from = schedule.workspace_bytes;
  std::map<std::pair<bool, std::vector<bool>>, std::vector<std::size_t>> by_shape;
  for (const std::size_t total : problem.signature->formula()->outputs(Tape::Output::Kind::Total)) {
    const std::size_t operand = problem.first_output() + total;
    const Tape::Output& output = output_of(problem, total);
    if (element_count(problem.operands[operand].spec.shape) == 0) continue;
    if (problem.layout.outputs() == 0 || (output.varies && problem.layout.count() == 0)) {
      total_of_nothing(context, total).add_to(schedule, spare_from);
    } else if (output.operation) {
      totals_of_terms(context, {total}, leftovers).add_to(schedule, spare_from);
    } else {
      std::vector<bool> is_kept;
      for (const Dim& dim : dims_of(problem, total, leftovers)) is_kept.push_back(dim.strides[operand] != 0);
      by_shape[{output.varies, is_kept}].push_back(total);
    }
  }
  for (const auto& [shape, totals] : by_shape)
    totals_of_terms(context, totals, leftovers).add_to(schedule, spare_from);
}

}  // namespace cubefold::fused
