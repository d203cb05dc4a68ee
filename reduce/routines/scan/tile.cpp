#include <cubefold/reduce/routines/scan/tile.h>

namespace cubefold::scan {
namespace {

State side_by_side(const std::vector<State>& states) {
  State line;
  for (std::size_t i = 0; i < states[0].size(); ++i) {
    Values parts;
    for (const State& state : states) parts.push_back(state[i]);
    line.push_back(concat(parts));
  }
  return line;
}

}  // namespace

Tile::Tile(const Io& io, const Blueprint& blueprint, const TeamScan& team, const RowLines& row,
           const Value& first)
    : io_(io),
      b_(blueprint),
      team_(team),
      row_(row),
      carry_{io.signature, blueprint.restarts.has_value()},
      along_(io.reader.along()),
      results_(io.reader.results()) {
  for (int load = 0; load < b_.loads; ++load)
    lines_.push_back(first + io.number(team.line_of(load, b_.loads)));
  inputs_ = row.read(lines_);
}

Stretch Tile::stretch(std::size_t load) const {
  return stretch_of(io_, b_, row_.positions(lines_[load]), !row_.has_ends());
}

/// Repeats each lane for all the results of its item.
Value Tile::for_results(const Value& items) const {
  if (results_ == 1) return items;
  Values lanes;
  for (int i = 0; i < along_; ++i) lanes.push_back(splat(lane(items, i), results_));
  return concat(lanes);
}

State Tile::item(const State& line, int which) const {
  return each(line, [&](const Value& all) { return slice(all, which * results_, results_); });
}

/// With so many identities in front.
State Tile::shifted(const State& line, int items) const {
  return side_by_side({carry_.identity(items * results_), each(line, [&](const Value& all) {
                         return slice(all, 0, (along_ - items) * results_);
                       })});
}

State Tile::lift(std::size_t load) const {
  const Value positions = row_.positions(lines_[load]);
  const Stretch around = stretch(load);
  const Value index = io_.args[b_.io.writer.first_index] +
                      (b_.reverse ? around.end - 1 - positions : positions - around.begin);
  const Values elements = inputs_[load].part(0, io_.signature.graph().elements);
  State state =
      io_.signature.lift(joined(elements, io_.args.scalars(b_.io.rows.scalars)), for_results(index));
  if (carry_.restarts) state.push_back(for_results(cast(u32, around.is_first)));
  // What lies past the row's end comes before no output.
  if (load > 0 || !row_.has_ends()) return state;
  return select(for_results(positions < io_.count()), state, carry_.identity(along_ * results_));
}

/// A GPU's unit pays for each lane, and the CPU for each line.
State Tile::scan_line(const State& line) const {
  if (b_.teams.plane > 1) {
    std::vector<State> items{item(line, 0)};
    for (int i = 1; i < along_; ++i) items.push_back(carry_.join(items.back(), item(line, i)));
    return side_by_side(items);
  }
  State running = line;
  for (int distance = 1; distance < along_; distance *= 2)
    running = carry_.join(shifted(running, distance), running);
  return running;
}

State Tile::fold() const {
  std::vector<State> lines;
  for (std::size_t load = 0; load < lines_.size(); ++load)
    lines.push_back(item(scan_line(lift(load)), along_ - 1));
  if (!io_.signature.traits().ordered && !carry_.restarts)
    lines = {tree(lines, std::bind_front(&Carry::join, carry_))};
  return team_.scan(lines).total;
}

State Tile::scan(const State& before) const {
  std::vector<State> within, totals;
  for (std::size_t load = 0; load < lines_.size(); ++load)
    totals.push_back(item(within.emplace_back(scan_line(lift(load))), along_ - 1));
  const TeamScan::Prefixes prefixes = team_.scan(totals);
  const State base = carry_.join(before, prefixes.of_groups);
  for (std::size_t load = 0; load < lines_.size(); ++load) {
    const State start =
        carry_.join(base, (along_ > 1 || b_.exclusive ? prefixes.before : prefixes.through)[load]);
    const State rest = along_ == 1 ? State() : (b_.exclusive ? shifted(within[load], 1) : within[load]);
    write(load, carry_.join(side_by_side(std::vector(along_, start)), rest));
  }
  return prefixes.total;
}

void Tile::write(std::size_t load, State state) const {
  const Signature& signature = io_.signature;
  const State nothing = carry_.identity(along_ * results_);
  const Stretch around = stretch(load);
  if (state.empty()) state = nothing;
  if (carry_.restarts && b_.exclusive) state = select(for_results(around.is_first), nothing, state);
  const Value count = row_.positions(lines_[load]) - around.begin + (b_.exclusive ? 0 : 1);
  const Values extras = inputs_[load].part(signature.graph().elements, signature.graph().extras);
  row_.write(lines_[load], signature.finish(state.part(0, signature.state().size()), {for_results(count)},
                                            joined(extras, io_.args.scalars(b_.io.rows.scalars))));
}

}  // namespace cubefold::scan
