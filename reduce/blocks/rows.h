// Where each row lies in each tensor. A row is all the elements that make one result, or one line of results.
// Internal.
#pragma once

#include <cubefold/reduce/blocks/addressing.h>
#include <cubefold/reduce/blocks/read_policy.h>

#include <optional>

namespace cubefold {

/// One row, or a stretch of it, in the kernel being traced.
struct Row {
  Values offsets;             ///< Of its first element in each operand, and last that element's index.
  Value outputs_inside = {};  ///< How many of its line's results exist, or empty if all do.
  Value count = {};           ///< The elements of a stretch, or empty for the whole row.
  Value index_base = {};      ///< As in Signature::Extent.
};

/// The parameters that a kernel's reading and writing share. Kernels get the lowest address of each tensor,
/// so that every offset is positive.
struct Rows {
  Rows(ParameterList& list, const ReadPolicy& policy);

  Row locate(const Arguments& args, const Value& number) const;

  std::vector<Slot> memories;   ///< By operand.
  std::vector<Number> origins;  ///< Likewise, and last the index's.
  std::vector<Slot> scalars;
  Grid kept;
  Number rows;
  Number count;                         ///< The elements that are read for each result.
  std::optional<Number> masked_extent;  ///< Of a kept dimension that lines stick out of.

  friend auto operator<=>(const Rows&, const Rows&) = default;
};

/// "input0", "output1", or "index" for the position after the last tensor.
std::string operand_name(const Problem& problem, std::size_t operand);

/// An operand's stride in a dimension. It is comptime where it is 0, or makes lines dense.
Number declare_stride(ParameterList& list, const Problem& problem, const Dim& dim, std::size_t operand,
                      const std::string& name, const LineShape& lines);

/// The kept or the reduced dimensions, but for one that lines take whole.
Grid declare_grid(ParameterList& list, const Problem& problem, const std::vector<Dim>& dims,
                  const LineShape& lines);

}  // namespace cubefold
