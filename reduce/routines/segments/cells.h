// An axis cut into aligned cells, of one element or a few, as a plane reads them: a window at a time, with
// wide loads and no regard for segments. Each unit then has the states of a run of neighbouring cells.
// Internal.
#pragma once

#include <cubefold/reduce/routines/segments/block.h>

namespace cubefold::segmented {

class Cells {
 public:
  /// The plane needs no element from `limit` on.
  Cells(const Io& io, const Blueprint& blueprint, const Block& block, const Value& limit);

  int per_window() const { return b_.plane * w_.run; }
  /// Where a window starts that has this element in its first run.
  Value window_at(const Value& element) const { return (element + back_) / (w_.cell * w_.run) * w_.run; }
  /// The cells that lie wholly among some elements.
  Extent among(const Extent& elements) const;
  /// The state of those cells, with the fringe of elements at either end of them.
  State with_fringes(const Extent& elements, const State& state) const;

  // The whole plane calls these three.
  /// Starts the loads of the window from cell `start` on.
  std::vector<LoadedTile> read(const Value& start) const;
  /// The states of the unit's run in that window. It overwrites what is kept.
  std::vector<State> run_of(const Value& start, const std::vector<LoadedTile>& tiles) const;
  /// The state of some whole windows, which are read as a dense row is.
  State reduce(const Extent& cells) const;

  /// Keeps a state for each cell of the unit's run. After a plane barrier, any unit can see them.
  void keep(const std::vector<State>& run) const;
  State kept(const Value& cell_of_window) const { return states_.load(place_of(cell_of_window)); }

 private:
  Value start_of(const Value& cell) const { return cell * w_.cell - back_; }
  Value place_of(const Value& cell_of_window) const;
  std::vector<State> kept_run() const;
  LoadedTile read_few(const Extent& elements, int most) const;

  const Io& io_;
  const Blueprint& b_;
  const Blueprint::Windows& w_;
  const Block& block_;
  Value limit_;
  Value unit_;
  Value back_;  // how far cell 0 starts before the axis, to be aligned
  StateArray states_;
};

}  // namespace cubefold::segmented
