// Reduces segments that lie end to end, at nearly one cost whatever their lengths. Internal.
//
// The axis is cut into aligned cells of a few elements. A plane reduces a window of cells at a time, each by
// itself, with wide loads and no regard for segments. A segment is then the cells that lie wholly in it,
// whose states wait in shared memory, and a fringe of elements at either end.
#pragma once

#include <cubefold/reduce/segmented/block.h>

namespace cubefold::segmented {

class Window {
 public:
  /// The plane will ask for no element from `limit` on.
  Window(const Signature& signature, const Blueprint& blueprint, const Given& given, const Block& block,
         const Value& limit);

  /// The whole plane calls it. Each unit brings some elements, later ones than those of the unit before, and
  /// gets their state.
  State reduce(const Extent& elements) const;

 private:
  int size() const { return b_.plane * b_.run; }
  Value start_of(const Value& cell) const { return cell * b_.cell - back_; }

  State reduce_cells(const Value& first, const Value& end, const Value& is_wanted) const;
  State reduce_long(const Value& first, const Value& end) const;
  std::function<State()> read_fringe(const Value& begin, const Value& end) const;

  void fill(const Value& start) const;
  // The states of cells `from` to `to` of the window, for each unit.
  State add_up(const Value& from, const Value& to) const;
  State look_up(const Value& from, const Value& to) const;
  Value mark_starts(const Value& is_member, const Value& from) const;
  State scan_run(const Value& starts) const;

  const Signature& signature_;
  const Blueprint& b_;
  const Given& given_;
  const Block& block_;
  Value unit_;
  Value base_;              // of the plane's cells in shared memory
  Value back_;              // how far cell 0 starts before the axis, to be aligned
  Value lowest_, highest_;  // the cells that may be read
  Variable start_;          // the window's first cell
  Buffer starts_;           // for each unit, a bit for each cell of its run
  StateArray cells_, running_;
};

}  // namespace cubefold::segmented
