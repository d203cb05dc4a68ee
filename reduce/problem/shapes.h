// What every kind of request does with its shapes and axes. Internal.
#pragma once

#include <cubefold/reduce/operation/signature.h>
#include <cubefold/reduce/reduce.h>

#include <algorithm>

namespace cubefold {

inline Extents without_last(const Extents& extents) { return {extents.begin(), extents.end() - 1}; }

/// The shape that tensors broadcast to, if they do.
Extents broadcast_shape(std::span<const TensorSpec> inputs);
/// A tensor's strides along `shape`, to which it broadcasts by NumPy's rule.
Extents broadcast_strides(const TensorSpec& spec, const Extents& shape, std::size_t input);

/// A dense tensor whose axes lie in memory in the order of another's.
TensorSpec laid_out_like(Type type, const Extents& shape, const Extents& strides);

/// Which axes are reduced, and the shapes that follow from it.
struct ReducedAxes {
  ReducedAxes(const Extents& shape, const std::optional<Axes>& axes, bool takes_one);

  /// Extents or strides of the kept axes, with `filler` for the reduced ones between them.
  Extents spread(const Extents& of_kept, std::int64_t filler) const {
    Extents all;
    auto next = of_kept.begin();
    for (const bool reduced : is_reduced) all.push_back(reduced ? filler : *next++);
    return all;
  }

  /// The first reduced axis.
  std::ptrdiff_t first() const { return std::ranges::find(is_reduced, true) - is_reduced.begin(); }

  std::vector<bool> is_reduced;
  Extents kept;
  std::int64_t count = 1;
};

/// Positions take a step past the end before they are tested, so 32 bits serve only below 2^31.
inline constexpr std::int64_t narrow_limit = std::int64_t{1} << 31;
inline bool needs_wide(const TensorSpec& spec) {
  return std::max(element_count(spec.shape), span_of(spec).size()) >= narrow_limit;
}

/// The type of an output, where its spec or the options give one. Throws Invalid if they differ.
std::optional<Type> output_type(const Request& request, std::size_t i, std::optional<Type> in_options);

/// Throws Invalid unless the type holds the indices of so many elements.
void check_index_type(Type type, std::int64_t count, bool is_from_states = false);

/// Throws unless the operation has a result for rows of so many elements.
void check_count(const Signature& signature, const Options& options, std::int64_t count);

}  // namespace cubefold
