// Reduces segments that lie end to end, at nearly one cost whatever their lengths. Internal.
//
// A plane goes through a window of cells at a time, and its units hold the next segments, in batches of one
// each. The segments mark where they start. A scan then leaves at each cell the state of its segment so far,
// and each segment that ends in the window looks up its last cell.
#pragma once

#include <cubefold/reduce/routines/segments/bounds_check.h>
#include <cubefold/reduce/routines/segments/cells.h>

namespace cubefold::segmented {

class Window {
 public:
  /// The segments from `first` up to `end`, at least one, each cut down to what it has of `elements`.
  struct Work {
    Value first, end;
    Extent elements;
  };
  using Deliver = std::function<void(const Value& segment, const Extent& piece, const State& state)>;

  Window(const Io& io, const Blueprint& blueprint, const Block& block, Work work);

  /// The whole plane calls it, and some unit delivers each segment.
  void sweep(const BoundsCheck& check, const Deliver& deliver) const;

 private:
  /// The unit's segment in one of the batches that start with `first`.
  Value segment_of(const Value& first, int batch) const;

  Value mark_starts(const std::vector<Extent>& pieces) const;
  void scan(std::vector<State> run, const Value& starts) const;
  void move_on(const std::vector<Extent>& pieces) const;
  void pass_long_segment(const std::vector<Extent>& pieces) const;
  void deliver_ended(const Deliver& deliver) const;
  State look_up(const Extent& cells) const;

  const Signature& signature_;
  const Blueprint& b_;
  const Blueprint::Windows& w_;
  Work work_;
  MergePath path_;
  Cells cells_;
  int size_;  // in cells
  State nothing_;
  Value unit_;
  Buffer starts_;  // for each unit, a bit for each cell of its run

  // The window to read.
  Variable start_;         // its first cell
  Variable next_;          // the first segment that did not end before it
  StateVariable carried_;  // that one's state so far, if it has begun

  // The one before, which is delivered meanwhile.
  Variable scanned_;       // its first cell
  Variable ended_;         // how many segments
  StateVariable pieces_;   // the begins of the unit's, and then their ends
  StateVariable reached_;  // the state of the segment that runs out of the unit's run
};

}  // namespace cubefold::segmented
