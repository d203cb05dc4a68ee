// A unit's part in one block of outputs: where it reads, where it stores states, and where results go.
// Internal.
#pragma once

#include <cubefold/reduce/blocks/row_fold.h>
#include <cubefold/reduce/routines/segments/merge_path.h>

namespace cubefold::segmented {

class Block {
 public:
  Block(const Io& io, const Blueprint& blueprint, const Value& number);

  int lanes() const { return io_.reader.results(); }
  /// How many elements the axis starts past an aligned line.
  Value misalignment() const { return io_.reader.misalignment(axis_); }
  /// The `count` elements from `start` on, the first of which has that index.
  Row stretch(const Value& start, const Value& count, const Value& index) const;

  /// A worker's states are numbered 2 * worker for the segment that it continues, and one more for its last.
  State load(const Value& number) const { return states_.load(number * io_.rows() + number_); }
  void store(const Value& number, const State& state) const;
  void finish(const Value& segment, const Extent& extent, const State& state) const;

 private:
  const Io& io_;
  const Blueprint& b_;
  StateArray states_;
  Value exists_;
  Value number_;  // of its row
  Row axis_;
};

}  // namespace cubefold::segmented
