#include <cubefold/reduce/blocks/declare.h>

#include <fmt/format.h>

namespace cubefold {

std::string operand_name(const Problem& problem, std::size_t operand) {
  if (operand == problem.layout.index()) return "index";
  return operand < problem.inputs ? fmt::format("input{}", operand)
                                  : fmt::format("output{}", operand - problem.inputs);
}

DeclaredOperand declare_operand(ParameterList& list, const Problem& problem, std::size_t operand) {
  const TensorSpec& spec = problem.operands[operand];
  const std::string name = operand_name(problem, operand);
  const Slot memory =
      list.operand(name, operand < problem.inputs ? Op::Input : Op::Buffer, spec.type, operand);
  return {memory, list.special(name + "_origin", problem.layout.origins[operand] - span_of(spec).begin)};
}

std::int64_t memory_misalignment(const Problem& problem, const Misalignments& misalignments,
                                 std::size_t operand) {
  const TensorSpec& spec = problem.operands[operand];
  return (misalignments[operand] / spec.type.bytes() + span_of(spec).begin) &
         (line_alignment / spec.type.bytes() - 1);
}

Cover declare_cover(ParameterList& list, const Problem& problem, const Misalignments& misalignments,
                    std::size_t operand, const CoverShape& shape) {
  if (shape.chunk == 0) return {};
  const TensorSpec& spec = problem.operands[operand];
  const std::string name = operand_name(problem, operand);
  const int size = spec.type.bytes();
  const std::int64_t misalignment = memory_misalignment(problem, misalignments, operand);
  const std::int64_t elements = span_of(spec).size();
  const std::int64_t last_start =
      ((misalignment + elements - shape.bytes() / size) & -(shape.chunk / size)) - misalignment;
  return {shape, list.operand(name + "_bits", Op::Input, size == 1 ? u8 : u16, operand),
          list.number(name + "_misalignment", misalignment), list.number(name + "_last_start", last_start),
          list.number(name + "_last", elements - 1)};
}

Number declare_stride(ParameterList& list, const Problem& problem, const Dim& dim, std::size_t operand,
                      const std::string& name, const LineShape& lines) {
  const Layout& layout = problem.layout;
  if (operand == layout.index() && layout.is_ordered())
    return {};  // an ordered index follows from the position
  std::int64_t dense = &dim == layout.kept.data() || &dim == layout.reduced.data() ? 1 : 0;
  if (&dim == lines.along && lines.whole != nullptr && operand < problem.reads) dense = lines.whole->extent;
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

void add_launches(std::vector<Launch>& launches, Launch each, std::int64_t cubes, int cube,
                  const Number& first_cube) {
  for (std::int64_t first = 0; first < cubes; first += cubes_per_launch(cube)) {
    each.cubes = static_cast<std::uint32_t>(std::min(cubes - first, cubes_per_launch(cube)));
    if (first_cube.slot >= 0) each.bindings[first_cube.slot].value = first;
    launches.push_back(each);
  }
}

int alignment_of(const Problem& problem, const Misalignments& misalignments, std::size_t operand,
                 const LineShape& lines) {
  const Layout& layout = problem.layout;
  const int bytes = problem.operands[operand].type.bytes();
  std::int64_t all = line_alignment | (misalignments[operand] + layout.origins[operand] * bytes) |
                     problem.entry_strides[operand] * bytes;
  if (layout.copies.extent > 1) all |= layout.copies.strides[operand] * bytes;
  if (problem.segments) all |= problem.segment_strides[operand] * bytes;
  for (const std::vector<Dim>* dims : {&layout.kept, &layout.reduced}) {
    for (const Dim& dim : *dims) {
      if (&dim != lines.whole) all |= dim.strides[operand] * bytes * (&dim == lines.along ? lines.line : 1);
    }
  }
  return static_cast<int>(all & -all);
}

}  // namespace cubefold
