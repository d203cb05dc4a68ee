// Adds a reduction's or a scan's operands to its problem, and lines up their strides with the axes of the
// common shape. Internal.
#pragma once

#include <cubefold/reduce/problem/problem.h>
#include <cubefold/reduce/problem/shapes.h>

namespace cubefold {

class LineUp {
 public:
  LineUp(Problem& problem, const Extents& shape, const ReducedAxes& axes)
      : problem_(problem), signature_(*problem.signature), shape_(shape), axes_(axes) {}

  void add_input(Role role, const TensorSpec& spec);
  /// An input whose rows a Gather picks.
  void add_table(Role role, const TensorSpec& spec);
  TensorSpec default_output(Role role, Type type) const;
  void add_output(Role role, const TensorSpec& spec, std::size_t i);

  std::vector<Extents> strides;  ///< By operand.

 private:
  bool keeps_axis() const;
  std::optional<std::ptrdiff_t> entry_axis(Role role) const;
  Extents results_shape(std::int64_t entries) const;
  void add_elements(Role role, const TensorSpec& spec, const Extents& shape);
  void add_positions(Role role, const TensorSpec& spec);
  void add_beside_results(TensorOperand operand, Extents along_axes);
  void add(TensorOperand operand, Extents along_axes);
  void check_words(const TensorSpec& spec, std::string_view which) const;

  Problem& problem_;
  const Signature& signature_;
  const Extents& shape_;
  const ReducedAxes& axes_;
};

}  // namespace cubefold
