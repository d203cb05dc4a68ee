// Boils any shapes, strides and axes down to a few kept and a few reduced dimensions. Needs no device.
// Internal.
#pragma once

#include <cubefold/reduce/tensor.h>

#include <span>
#include <vector>

namespace cubefold {

struct Dim {
  std::int64_t extent = 1;
  Extents strides;           ///< One for each operand.
  bool stays_apart = false;  ///< It is merged with no other.
};

/// Operands are whatever is addressed by the same coordinates: inputs, outputs, and last of all the logical
/// index, which counts in row-major order over the reduced axes.
struct Layout {
  /// Each has at least one dimension, and is sorted by the lead operand's stride, least first.
  std::vector<Dim> kept, reduced;
  /// For each operand, the offset of coordinates 0 from the tensor's `data`. Reversing a dimension moves it.
  Extents origins;
  std::size_t lead = 0;  ///< The operand that decides the order: the input with the most to read.
  /// What set_broadcasts_aside took out: how often each element counts, and a kept dimension along which
  /// every result is the same.
  std::int64_t repeats = 1;
  Dim copies = {};
  /// What set_runs_side_by_side took out: so many neighbours in the first kept dimension are one row
  /// together.
  std::int64_t abreast = 1;
  /// From one such row to the next, for the operands that have a value for each. They stand still in that
  /// dimension.
  Extents abreast_strides = {};

  std::int64_t outputs() const;  ///< The product of the kept extents.
  std::int64_t count() const;    ///< The product of the reduced extents.
  std::size_t index() const { return origins.size() - 1; }
  /// Whether the logical index counts up as the reduced dimensions are walked, or nothing needs it.
  bool is_ordered() const;
};

/// Walks a dimension from its other end.
void reverse(Dim& dim, Extents& origins);

struct Analysis {
  std::size_t lead;  ///< As in Layout.
  bool needs_index;
  /// Reduced axes stay apart, since whether they could be merged may depend on a kept extent being 1.
  bool ignores_kept_extents;
  bool keeps_order = false;  ///< Reduced axes are neither sorted nor reversed.
};
/// `strides` has an entry for each operand but the index, and each of those one for each axis of `shape`.
Layout analyse(const Extents& shape, const std::vector<bool>& is_reduced, std::span<const Extents> strides,
               const Analysis& how);

/// Spares the reading of the same elements again along dimensions in which the first `inputs` operands stand
/// still. The outputs follow them.
void set_broadcasts_aside(Layout& layout, std::size_t inputs);

/// Where rows take turns in memory in runs of at most so many elements, as the groups of channels-last data
/// do, makes the runs a part of the first kept dimension. Lines can then cross them.
void set_runs_side_by_side(Layout& layout, std::int64_t longest, const std::vector<bool>& is_per_row);

}  // namespace cubefold
