#include <cubefold/reduce/routines/segments/cells.h>

namespace cubefold::segmented {

Cells::Cells(const Signature& signature, const Blueprint& blueprint, const Arguments& args,
             const Block& block, const Value& limit)
    : signature_(signature),
      b_(blueprint),
      args_(args),
      block_(block),
      limit_(limit),
      unit_(unit_pos() % b_.plane),
      back_(block.misalignment()),
      states_(StateArray::shared(signature.state(), block.lanes(), b_.cube * run_spacing(b_.run))) {}

Extent Cells::among(const Extent& elements) const {
  const Value first = (elements.begin + back_ + (b_.cell - 1)) / b_.cell;
  return {first, b_.cell == 1 ? elements.end + back_ : max((elements.end + back_) / b_.cell, first)};
}

State Cells::with_fringes(const Extent& elements, const State& state) const {
  if (b_.cell == 1) return state;
  const Extent cells = among(elements);
  State whole = state;
  for (const Extent& fringe : {Extent{elements.begin, min(start_of(cells.begin), elements.end)},
                               Extent{min(start_of(cells.end), elements.end), elements.end}}) {
    const State few = read_few(fringe, b_.cell - 1).state();
    whole = select(fringe.begin < fringe.end, signature_.combine(whole, few), whole);
  }
  return whole;
}

/// A unit reads its own run of single elements, line by line. Longer cells are a tile each, and neighbouring
/// units read neighbours. Another stands in for a tile that sticks out of the axis, or lies past the limit.
std::vector<dense::LoadedTile> Cells::read(const Value& start) const {
  const int length = std::max(b_.cell, b_.dense.line);
  const int count = b_.run * b_.cell / length;
  const Value wanted = (limit_ + back_ + (length - 1)) / length;
  const Value highest = max(min(wanted, (args_[b_.extent] + back_) / length), 2) - 1;
  const Value first = start / (length / b_.cell) + cast(start.type(), unit_) * (b_.cell == 1 ? count : 1);
  const Value zero = constant(start.type(), 0);
  const int loads = length / b_.dense.line;
  TileLines lines{zero, {}, Values(loads, constant(boolean, true))};
  for (int i = 0; i < loads; ++i) lines.positions.push_back(zero + i);

  std::vector<dense::LoadedTile> tiles;
  for (int i = 0; i < count; ++i) {
    const Value number = first + i * (b_.cell == 1 ? 1 : b_.plane);
    const Value element = min(i == 0 ? max(number, min(back_, 1)) : number, highest) * length - back_;
    const dense::Share share = block_.share(element, {}, number * length - back_, {});
    tiles.push_back(dense::load_tile(signature_, b_.dense.alone(loads), args_, share, lines));
  }
  return tiles;
}

std::vector<State> Cells::run_of(const Value& start, const std::vector<dense::LoadedTile>& tiles) const {
  if (b_.cell > 1) {
    const int spacing = b_.plane / b_.run * run_spacing(b_.run);
    for (int i = 0; i < b_.run; ++i) states_.store(place_of(unit_) + i * spacing, tiles[i].state());
    return kept_run();
  }
  std::vector<StateVariable> run;
  for (const dense::LoadedTile& tile : tiles) {
    for (const State& state : tile.each_state()) run.emplace_back(state);
  }
  // No fringes make up for the lines that stick out of the axis, so its ends are read again by elements.
  if_(start < back_ || start + per_window() > args_[b_.extent] + back_, [&] {
    for_range(unit_, per_window(), b_.plane, [&](const Value& i) {
      const Value element = min(start_of(max(start + cast(start.type(), i), back_)), args_[b_.extent] - 1);
      states_.store(place_of(i), read_few({element, element + 1}, 1).each_state()[0]);
    });
    const std::vector<State> again = kept_run();
    for (int i = 0; i < b_.run; ++i) run[i].set(again[i]);
  });
  std::vector<State> states;
  for (const StateVariable& state : run) states.push_back(state.get());
  return states;
}

State Cells::reduce(const Extent& cells) const {
  dense::Blueprint reading = b_.dense;
  reading.peels = reading.has_edges = false;
  reading.all_whole = b_.run * b_.cell % (reading.loads * reading.line) == 0;
  const Value begin = start_of(cells.begin);
  const dense::Share share = block_.share(begin, cells.length() * b_.cell, begin, cast(begin.type(), unit_));
  const State own = dense::gather_input(signature_, reading, args_, share);
  return shuffle(Team(signature_, reading.teams, block_.lanes()).merge(own), constant(u32, 0));
}

void Cells::keep(const std::vector<State>& run) const {
  states_.store_run(place_of(unit_ * b_.run), run, run_spacing(b_.run));
}

Value Cells::place_of(const Value& cell_of_window) const {
  return (unit_pos() - unit_ + cell_of_window / b_.run) * run_spacing(b_.run) + cell_of_window % b_.run;
}

std::vector<State> Cells::kept_run() const {
  plane_barrier();
  return states_.load_run(place_of(unit_ * b_.run), b_.run, run_spacing(b_.run));
}

/// One by one. If there are none, another stands in.
dense::LoadedTile Cells::read_few(const Extent& elements, int most) const {
  const Value zero = constant(args_.address(), 0);
  TileLines lines{elements.begin, {}, {}};
  for (int i = 0; i < most; ++i) {
    lines.positions.push_back(min(elements.begin + i, max(elements.end, 1) - 1));
    lines.valid.push_back(i == 0 ? constant(boolean, true) : elements.length() > i);
  }
  return dense::load_tile(signature_, b_.dense.alone_by_elements(most), args_,
                          block_.share(zero, {}, zero, {}), lines);
}

}  // namespace cubefold::segmented
