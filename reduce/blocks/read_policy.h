// How a plan's lines get along with the alignment and the ends of the data. Internal.
#pragma once

#include <cubefold/reduce/blocks/declare.h>
#include <cubefold/reduce/routines/dense/partition.h>

namespace cubefold::dense {

class ReadPolicy {
 public:
  ReadPolicy(const Problem& problem, const Target& target, const Plan& plan, const Partition& work,
             const Misalignments& misalignments);

  /// Of an operand's lines in bytes, or 0 for that of its elements.
  int alignment(std::size_t operand) const;
  /// For an input that is read.
  CoverShape cover(std::size_t operand) const;
  /// As in Blueprint. Both are 0 for no prefetching.
  struct Ahead {
    std::int64_t lines = 0, elements = 0;
  };
  Ahead ahead() const;
  /// Whether an input's lines have no gaps.
  bool is_dense(std::size_t operand) const;

  LineShape lines;
  // As in Blueprint.
  bool ragged = false, peels = false, has_edges = false;

 private:
  int line_bytes(std::size_t operand) const;
  int unpeeled_alignment(std::size_t operand) const;
  bool is_peeled_too(std::size_t operand) const;

  const Problem& problem_;
  const Target& target_;
  const Plan& plan_;
  const Partition& work_;
  const Misalignments& misalignments_;
};

}  // namespace cubefold::dense
