// A row as the lines that a scan meets, in its direction. Lines are aligned in memory, so the first and the
// last may stick out of the row. A unit touches only elements of its own lines, which lets a scan work in
// place. Internal.
#pragma once

#include <cubefold/reduce/routines/scan/kernel.h>

namespace cubefold::scan {

class RowLines {
 public:
  /// Nothing is read or written unless the row `exists`.
  RowLines(const Io& io, const Blueprint& blueprint, Row row, const Value& exists);

  /// The lines of a row of any alignment, so that all the teams of a cube take as many turns.
  Value most() const { return count(io_.number(b_.io.reader.end == LineEnd::HeadAndTail ? along_ - 1 : 0)); }
  /// Whether a line may stick out.
  bool has_ends() const;
  /// How far along the scan each item of a line is. One that lies outside the row is at least its length.
  Value positions(const Value& line) const;

  /// For each of some rising lines, a line of each input. What lies outside the row holds anything.
  std::vector<Values> read(const Values& lines) const;
  /// Starts a line on its way to the caches, if it is whole.
  void fetch(const Value& line) const;
  /// Takes the outputs as Signature::finish gives them.
  void write(const Value& line, const Values& outputs) const;

 private:
  Value count(const Value& gap) const { return (gap + io_.count() + (along_ - 1)) / along_; }
  Value start_of(const Value& line) const { return line * along_ - gap_; }
  Value is_whole(const Value& line) const;
  Value sticks_out(const Value& line) const;
  /// Where so many items lie in memory.
  Row place_of(const Value& position, int items) const;
  Values load(const TileReader& reader, const Row& place) const;
  void prefetch(const Row& place) const;
  Values turned(const Values& lines) const;

  const Io& io_;
  const Blueprint& b_;
  Row row_;
  Value exists_;
  int along_, results_;
  Value gap_;  // the items by which the first line sticks out
};

}  // namespace cubefold::scan
