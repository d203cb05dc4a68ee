#include <cubefold/reduce/routines/segments/cells.h>

namespace cubefold::segmented {

Cells::Cells(const Io& io, const Blueprint& blueprint, const Block& block, const Value& limit)
    : io_(io),
      b_(blueprint),
      w_(*blueprint.windows),
      block_(block),
      limit_(limit),
      unit_(unit_pos() % b_.plane),
      back_(block.misalignment()),
      states_(StateArray::shared(io.signature.state(), block.lanes(), b_.cube * run_spacing(w_.run))) {}

Extent Cells::among(const Extent& elements) const {
  const Value first = (elements.begin + back_ + (w_.cell - 1)) / w_.cell;
  return {first, w_.cell == 1 ? elements.end + back_ : max((elements.end + back_) / w_.cell, first)};
}

State Cells::with_fringes(const Extent& elements, const State& state) const {
  if (w_.cell == 1) return state;
  const Extent cells = among(elements);
  State whole = state;
  for (const Extent& fringe : {Extent{elements.begin, min(start_of(cells.begin), elements.end)},
                               Extent{min(start_of(cells.end), elements.end), elements.end}}) {
    const State few = read_few(fringe, w_.cell - 1).state();
    whole = select(fringe.begin < fringe.end, io_.signature.combine(whole, few), whole);
  }
  return whole;
}

/// A unit reads its own run of single elements, line by line. Longer cells are a tile each, and neighbouring
/// units read neighbours. Another stands in for a tile that sticks out of the axis, or lies past the limit.
std::vector<LoadedTile> Cells::read(const Value& start) const {
  const int length = std::max(w_.cell, b_.io.reader.line);
  const int count = w_.run * w_.cell / length;
  const Value wanted = (limit_ + back_ + (length - 1)) / length;
  const Value highest = max(min(wanted, (io_.count() + back_) / length), 2) - 1;
  const Value first = start / (length / w_.cell) + cast(start.type(), unit_) * (w_.cell == 1 ? count : 1);
  const Value zero = constant(start.type(), 0);
  const int loads = length / b_.io.reader.line;
  TileLines lines{zero, {}, Values(loads, constant(boolean, true))};
  for (int i = 0; i < loads; ++i) lines.positions.push_back(zero + i);

  std::vector<LoadedTile> tiles;
  for (int i = 0; i < count; ++i) {
    const Value number = first + i * (w_.cell == 1 ? 1 : b_.plane);
    const Value element = min(i == 0 ? max(number, min(back_, 1)) : number, highest) * length - back_;
    tiles.push_back(io_.reader.load(block_.stretch(element, {}, number * length - back_), lines));
  }
  return tiles;
}

std::vector<State> Cells::run_of(const Value& start, const std::vector<LoadedTile>& tiles) const {
  if (w_.cell > 1) {
    const int spacing = b_.plane / w_.run * run_spacing(w_.run);
    for (int i = 0; i < w_.run; ++i) states_.store(place_of(unit_) + i * spacing, tiles[i].state());
    return kept_run();
  }
  std::vector<StateVariable> run;
  for (const LoadedTile& tile : tiles) {
    for (const State& state : tile.each_state()) run.emplace_back(state);
  }
  // No fringes make up for the lines that stick out of the axis, so its ends are read again by elements.
  if_(start < back_ || start + per_window() > io_.count() + back_, [&] {
    for_range(unit_, per_window(), b_.plane, [&](const Value& i) {
      const Value element = min(start_of(max(start + cast(start.type(), i), back_)), io_.count() - 1);
      states_.store(place_of(i), read_few({element, element + 1}, 1).each_state()[0]);
    });
    const std::vector<State> again = kept_run();
    for (int i = 0; i < w_.run; ++i) run[i].set(again[i]);
  });
  std::vector<State> states;
  for (const StateVariable& state : run) states.push_back(state.get());
  return states;
}

State Cells::reduce(const Extent& cells) const {
  const Value begin = start_of(cells.begin);
  const Share share{
      .team = b_.plane,
      .member = io_.number(unit_),
      .loads = b_.loads,
      .depth = b_.depth,
      .tiles = w_.run * w_.cell % (b_.loads * b_.io.reader.line) == 0 ? Tiles::Whole : Tiles::Both};
  const State own =
      fold_row(io_.reader.without_ends(), block_.stretch(begin, cells.length() * w_.cell, begin), share);
  return Team(io_.signature, {b_.plane, b_.cube, b_.plane}, block_.lanes()).all_reduce(own);
}

void Cells::keep(const std::vector<State>& run) const {
  states_.store_run(place_of(unit_ * w_.run), run, run_spacing(w_.run));
}

Value Cells::place_of(const Value& cell_of_window) const {
  return (unit_pos() - unit_ + cell_of_window / w_.run) * run_spacing(w_.run) + cell_of_window % w_.run;
}

std::vector<State> Cells::kept_run() const {
  plane_barrier();
  return states_.load_run(place_of(unit_ * w_.run), w_.run, run_spacing(w_.run));
}

/// One by one. If there are none, another stands in.
LoadedTile Cells::read_few(const Extent& elements, int most) const {
  const Value zero = io_.number(0);
  TileLines lines{elements.begin, {}, {}};
  for (int i = 0; i < most; ++i) {
    lines.positions.push_back(min(elements.begin + i, max(elements.end, 1) - 1));
    lines.valid.push_back(i == 0 ? constant(boolean, true) : elements.length() > i);
  }
  return io_.reader.by_elements().load(block_.stretch(zero, {}, zero), lines);
}

}  // namespace cubefold::segmented
