#include <cubefold/reduce/routines/scan/row_lines.h>

namespace cubefold::scan {

RowLines::RowLines(const Io& io, const Blueprint& blueprint, Row row, const Value& exists)
    : io_(io),
      b_(blueprint),
      row_(std::move(row)),
      exists_(exists),
      along_(io.reader.along()),
      results_(io.reader.results()),
      gap_(io.number(0)) {
  const Value late = io.reader.misalignment(row_);
  if (has_ends()) gap_ = b_.descends ? -(late + io.count()) & (along_ - 1) : late;
}

bool RowLines::has_ends() const {
  return b_.io.reader.end == LineEnd::Tail || b_.io.reader.end == LineEnd::HeadAndTail;
}

Value RowLines::positions(const Value& line) const {
  return along_ == 1 ? line : start_of(line) + iota(io_.args.address().line(along_));
}

Value RowLines::is_whole(const Value& line) const {
  if (b_.are_tiles_whole) return exists_;
  const Value starts_inside = exists_ && start_of(line) < io_.count();
  return has_ends() ? starts_inside && start_of(line) + along_ <= io_.count() : starts_inside;
}

Value RowLines::sticks_out(const Value& line) const {
  return exists_ && line < count(gap_) && !is_whole(line);
}

Row RowLines::place_of(const Value& position, int items) const {
  return io_.reader.advanced(row_, b_.descends ? io_.count() - position - items : position);
}

Values RowLines::load(const TileReader& reader, const Row& place) const {
  const Value zero = io_.number(0);
  return reader.load_lines(place, {zero, {zero}, {constant(boolean, true)}})[0].elements.part(
      0, b_.io.reader.inputs.size());
}

void RowLines::prefetch(const Row& place) const {
  io_.reader.prefetch_after(io_.reader.advanced(place, io_.args[b_.io.reader.lines_ahead] * along_).offsets);
}

void RowLines::fetch(const Value& line) const {
  if_(is_whole(line), [&] {
    const Row place = place_of(start_of(line), along_);
    for (const TileReader::Input& input : b_.io.reader.inputs)
      if (!input.is_numbering) io_.args.memory(input.memory).prefetch(place.offsets[input.operand]);
  });
}

/// From the order of memory to the scan's, or back.
Values RowLines::turned(const Values& lines) const {
  if (!b_.descends || along_ == 1) return lines;
  return each(lines, [&](const Value& line) {
    Values items;
    for (int i = along_; i-- > 0;) items.push_back(slice(line, i * results_, results_));
    return concat(items);
  });
}

std::vector<Values> RowLines::read(const Values& lines) const {
  const InStage stage("load");
  Values nothing;
  for (const TileReader::Input& input : b_.io.reader.inputs)
    nothing.push_back(from_bits(io_.args.memory(input.memory).type().line(along_ * results_), 0));
  std::vector<StateVariable> held;
  for (std::size_t i = 0; i < lines.size(); ++i) held.emplace_back(nothing);

  // A whole line of the unit's stands in for the others, so that no branch stands between the loads.
  const Value spare =
      lines.size() > 1 && has_ends() ? select(is_whole(lines[0]), lines[0], lines[1]) : lines[0];
  if_(is_whole(spare), [&] {
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const Row place = place_of(
          start_of(b_.are_tiles_whole ? lines[i] : select(is_whole(lines[i]), lines[i], spare)), along_);
      prefetch(place);
      held[i].set(turned(load(io_.reader, place)));
    }
  });

  // Of the first line and the last, any item inside the row stands in for those outside.
  const auto read_end = [&](const Value& line, std::size_t candidates) {
    Values is_it;
    for (std::size_t i = 0; i < candidates; ++i) is_it.push_back(lines[i] == line);
    if_(tree(is_it, std::logical_or()) && sticks_out(line), [&] {
      std::vector<Values> items(nothing.size());
      for (int i = 0; i < along_; ++i) {
        const Value position = min(max(line * along_ + i, gap_) - gap_, io_.count() - 1);
        for (std::size_t input = 0; const Value& item : load(io_.reader.by_elements(), place_of(position, 1)))
          items[input++].push_back(item);
      }
      Values whole;
      for (const Values& of_input : items) whole.push_back(concat(of_input));
      for (std::size_t i = 0; i < candidates; ++i) held[i].set(select(is_it[i], whole, held[i].get()));
    });
  };
  if (has_ends() && (b_.descends || b_.io.reader.end == LineEnd::HeadAndTail)) read_end(io_.number(0), 1);
  if (has_ends()) read_end(count(gap_) - 1, lines.size());

  std::vector<Values> loaded;
  for (const StateVariable& line : held) loaded.push_back(line.get());
  return loaded;
}

void RowLines::write(const Value& line, const Values& outputs) const {
  const InStage stage("store");
  const auto store = [&](const Value& position, int items, const Values& values) {
    const bool is_line = items == along_;
    io_.writer.write_line({{},
                           {},
                           place_of(position, items).offsets,
                           row_.outputs_inside,
                           {},
                           is_line ? b_.io.reader.line : 1,
                           is_line},
                          values, b_.split ? Reuse::Streaming : Reuse::Normal);
  };
  if_(is_whole(line), [&] { store(start_of(line), along_, turned(outputs)); });
  if (!has_ends()) return;
  if_(sticks_out(line), [&] {
    for (int i = 0; i < along_; ++i) {
      if_(start_of(line) + i < io_.count(), [&] {
        store(start_of(line) + i, 1,
              each(outputs, [&](const Value& all) { return slice(all, i * results_, results_); }));
      });
    }
  });
}

}  // namespace cubefold::scan
