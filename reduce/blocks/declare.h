// Declares a problem's tensors and dimensions as a kernel's parameters. Internal.
#pragma once

#include <cubefold/reduce/blocks/addressing.h>
#include <cubefold/reduce/blocks/cover.h>
#include <cubefold/reduce/planning/schedule.h>

namespace cubefold {

/// "input0", "output1", or "index" for the position after the last tensor.
std::string operand_name(const Problem& problem, std::size_t operand);

/// Kernels get the lowest address of each tensor, so that every offset is positive.
struct DeclaredOperand {
  Slot memory;
  Number origin;
};
DeclaredOperand declare_operand(ParameterList& list, const Problem& problem, std::size_t operand);

Cover declare_cover(ParameterList& list, const Problem& problem, const Misalignments& misalignments,
                    std::size_t operand, const CoverShape& shape);
/// The elements by which the lowest address of a tensor lies past a multiple of line_alignment.
std::int64_t memory_misalignment(const Problem& problem, const Misalignments& misalignments,
                                 std::size_t operand);

/// How lines lie in a layout: `line` steps of dimension `along`, each taking dimension `whole` whole.
struct LineShape {
  const Dim* along = nullptr;
  int line = 1;
  const Dim* whole = nullptr;
  bool stops_short = false;  ///< There is no line for what is left over.
};

/// An operand's stride in a dimension. It is comptime where it is 0, or makes lines dense.
Number declare_stride(ParameterList& list, const Problem& problem, const Dim& dim, std::size_t operand,
                      const std::string& name, const LineShape& lines);
/// The kept or the reduced dimensions, but for one that lines take whole.
Grid declare_grid(ParameterList& list, const Problem& problem, const std::vector<Dim>& dims,
                  const LineShape& lines = {});

/// The most cubes of that size that any target takes in one launch.
constexpr std::int64_t cubes_per_launch(int cube) { return max_cubes / cube; }
/// Adds as many launches as `cubes` cubes take. Where that is several, `first_cube` tells each where it
/// starts.
void add_launches(std::vector<Launch>& launches, Launch each, std::int64_t cubes, int cube,
                  const Number& first_cube);

/// The largest power of two, up to line_alignment, that divides the address of each of an operand's lines.
int alignment_of(const Problem& problem, const Misalignments& misalignments, std::size_t operand,
                 const LineShape& lines);

}  // namespace cubefold
