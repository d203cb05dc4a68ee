#include <cubefold/reduce/blocks/rows.h>

#include <fmt/format.h>

namespace cubefold {

Rows::Rows(ParameterList& list, const ReadPolicy& policy) {
  const Problem& problem = policy.context.problem;
  const Layout& layout = problem.layout;
  for (std::size_t i = 0; i < problem.operands.size(); ++i) {
    const TensorOperand& tensor = problem.operands[i];
    const std::string name = operand_name(problem, i);
    memories.push_back(list.operand(name,
                                    tensor.is_output() || tensor.overwritten_by != 0 ? Op::Buffer : Op::Input,
                                    tensor.spec.type, i));
    origins.push_back(list.special(name + "_origin", layout.origins[i] - span_of(tensor.spec).begin));
  }
  origins.push_back(list.special("index_origin", problem.first_index + layout.origins[layout.index()]));
  for (const Type type : problem.signature->graph().scalars)
    scalars.push_back(list.scalar(type, scalars.size()));

  kept = declare_grid(list, problem, layout.kept, policy.tiling.shape);
  rows = list.number("rows", policy.tiling.kept_lines);
  count = list.number("count", layout.count());
  if (policy.end == LineEnd::Masked && !is_parallel(policy.tiling.lines))
    masked_extent = list.number("masked_extent", layout.kept[0].extent);
}

Row Rows::locate(const Arguments& args, const Value& number) const {
  Values starts;
  for (const Number& origin : origins) starts.push_back(args[origin]);
  Row row{cubefold::locate(args, kept, number, starts)};
  if (masked_extent) {
    const int line = kept.axes[0].step;
    const Value within = kept.axes.size() == 1 ? number : args.divide(number, kept.axes[0].extent).remainder;
    row.outputs_inside = min(args[*masked_extent] - within * line, line);
  }
  return row;
}

std::string operand_name(const Problem& problem, std::size_t operand) {
  if (operand == problem.layout.index()) return "index";
  return problem.operands[operand].is_output() ? fmt::format("output{}", operand - problem.first_output())
                                               : fmt::format("input{}", operand);
}

Number declare_stride(ParameterList& list, const Problem& problem, const Dim& dim, std::size_t operand,
                      const std::string& name, const LineShape& lines) {
  const Layout& layout = problem.layout;
  const bool is_index = operand == layout.index();
  if (is_index && layout.is_ordered()) return {};  // it follows from the position
  std::int64_t dense = &dim == layout.kept.data() || &dim == layout.reduced.data() ? 1 : 0;
  if (&dim == lines.along && lines.whole != nullptr && !is_index &&
      (problem.operands[operand].is_reduced() || problem.operands[operand].role == Role::ElementsOut))
    dense = lines.whole->extent;
  return list.special(fmt::format("{}_{}_stride", operand_name(problem, operand), name), dim.strides[operand],
                      dense);
}

Grid declare_grid(ParameterList& list, const Problem& problem, const std::vector<Dim>& dims,
                  const LineShape& lines) {
  Grid grid;
  for (const Dim& dim : dims) {
    if (&dim == lines.whole) continue;
    const std::string name =
        fmt::format("{}{}", &dims == &problem.layout.kept ? "kept" : "reduced", grid.axes.size());
    Grid::Axis& axis = grid.axes.emplace_back();
    if (&dim == lines.along) axis.step = lines.line;
    const std::int64_t steps = lines.stops_short ? dim.extent / axis.step : ceil_div(dim.extent, axis.step);
    if (&dim != &dims.back()) axis.extent = list.divisor(name + "_steps", steps);
    for (std::size_t i = 0; i < dim.strides.size(); ++i)
      axis.strides.push_back(declare_stride(list, problem, dim, i, name, lines));
  }
  return grid;
}

}  // namespace cubefold
