// A team's scan of one tile of its row. Internal.
#pragma once

#include <cubefold/reduce/routines/scan/restarts.h>
#include <cubefold/reduce/routines/scan/row_lines.h>
#include <cubefold/reduce/routines/scan/team_scan.h>

namespace cubefold::scan {

/// Every unit of the cube calls each function.
class Tile {
 public:
  /// Starts the loads of the tile that begins with line `first`.
  Tile(const Io& io, const Blueprint& blueprint, const TeamScan& team, const RowLines& row,
       const Value& first);

  // Each of these gives the tile's state, which means nothing if the row ends in it.

  State fold() const;
  /// Writes its outputs, given the state of the elements before it.
  State scan(const State& before) const;

 private:
  Stretch stretch(std::size_t load) const;
  Value for_results(const Value& items) const;
  State item(const State& line, int which) const;
  State shifted(const State& line, int items) const;
  State lift(std::size_t load) const;
  State scan_line(const State& line) const;
  void write(std::size_t load, State state) const;

  const Io& io_;
  const Blueprint& b_;
  const TeamScan& team_;
  const RowLines& row_;
  Carry carry_;
  int along_, results_;         // the items in a line, and the lanes in an item
  Values lines_;                // by load
  std::vector<Values> inputs_;  // likewise
};

}  // namespace cubefold::scan
