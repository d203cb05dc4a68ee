// A unit's part in one block of outputs: where it reads, where it stores states, and where results go.
// Internal.
#pragma once

#include <cubefold/reduce/blocks/state_array.h>
#include <cubefold/reduce/routines/dense/share.h>
#include <cubefold/reduce/routines/segments/merge_path.h>

namespace cubefold::segmented {

class Block {
 public:
  Block(const Signature& signature, const Blueprint& blueprint, const Arguments& args, const Value& number);

  int lanes() const { return b_.dense.outputs_per_team(); }
  /// How many elements the axis starts past an aligned line.
  Value misalignment() const;
  /// For reading `count` elements from `start` on, the first of which has that index in its segment.
  dense::Share share(const Value& start, const Value& count, const Value& index, const Value& member) const;

  /// A worker's states are numbered 2 * worker for the segment that it continues, and one more for its last.
  State load(const Value& number) const;
  void store(const Value& number, const State& state) const;
  void finish(const Value& segment, const Extent& extent, const State& state) const;

 private:
  const Signature& signature_;
  const Blueprint& b_;
  const Arguments& args_;
  StateArray states_;
  Value exists_;
  Value line_;
  dense::Share outputs_;
};

}  // namespace cubefold::segmented
