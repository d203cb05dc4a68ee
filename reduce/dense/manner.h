// How a plan's lines get along with the alignment and the ends of the data. Internal.
#pragma once

#include <cubefold/reduce/dense/fit.h>
#include <cubefold/reduce/operands.h>

namespace cubefold::dense {

class Manner {
 public:
  Manner(const Problem& problem, const Target& target, const Plan& plan, const Fit& fit, const Skews& skews);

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
  const Fit& fit_;
  const Skews& skews_;
};

}  // namespace cubefold::dense
