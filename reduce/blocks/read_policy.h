// How a tiling's lines are loaded, given the alignment of the data. Internal.
#pragma once

#include <cubefold/reduce/blocks/cover.h>
#include <cubefold/reduce/blocks/tiling.h>

namespace cubefold {

/// The most runs of memory that a CPU's caches keep open.
inline constexpr int few_streams = 32;

/// What is prefetched lies so many lines further in the walk, and so many elements further in memory.
struct PrefetchDistance {
  std::int64_t lines = 0, elements = 0;
};

class ReadPolicy {
 public:
  ReadPolicy(const Context& context, const Tiling& tiling);

  /// Of an operand's lines in bytes, or 0 for that of its elements.
  int alignment(std::size_t operand) const;
  /// For an input that is reduced.
  CoverShape cover(std::size_t operand) const;
  /// Whether an input's lines have no gaps.
  bool is_dense(std::size_t operand) const;
  Reuse reuse() const;
  /// For rows that so many cubes share. Both are 0 for no prefetching.
  PrefetchDistance prefetch_distance(std::int64_t parts = 1) const;

  const Context& context;
  const Tiling& tiling;
  LineEnd end;

 private:
  int line_bytes(std::size_t operand) const;
  int alignment_without_head(std::size_t operand) const;
  bool shares_head(std::size_t operand) const;

  const Problem& problem_;
  const Target& target_;
};

/// The largest power of two, up to line_alignment, that divides the address of each of an operand's lines.
int alignment_of(const Context& context, std::size_t operand, const LineShape& lines);

/// The elements by which the lowest address of a tensor lies past a multiple of line_alignment.
std::int64_t memory_misalignment(const Context& context, std::size_t operand);

}  // namespace cubefold
