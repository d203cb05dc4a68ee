#include <cubefold/reduce/blocks/scan.h>
#include <cubefold/reduce/blocks/team.h>

#include <algorithm>

namespace cubefold {
namespace {

/// Calls `body` with high, high / 2, ..., low, or the other way round. As a device loop, so that a long
/// `combine` is compiled once.
void each_distance(int high, int low, bool rises, const std::function<void(const Value&)>& body) {
  if (high < low) return;
  if (high == low) return body(constant(u32, high));
  const Variable distance(constant(u32, rises ? low : high));
  loop([&] {
    const Value now = distance.get();
    body(now);
    break_if(now == (rises ? high : low));
    distance.set(rises ? now << 1 : now >> 1);
  });
}

}  // namespace

State fold_lanes(const Signature& signature, const State& state, int lanes) {
  const int half = state[0].lanes() / 2;
  if (half < lanes) return state;
  const State low = each(state, [&](const Value& line) { return slice(line, 0, half); });
  const State high = each(state, [&](const Value& line) { return slice(line, half, half); });
  return fold_lanes(signature, signature.combine(low, high), lanes);
}

State fold_rows(const Signature& signature, const std::vector<State>& rows) {
  const auto joined = [](const State& a, const State& b) {
    State both;
    for (std::size_t i = 0; i < a.size(); ++i) both.push_back(concat(std::array{a[i], b[i]}));
    return both;
  };
  int each_row = rows[0][0].lanes();
  const auto halved = [&](const State& state) {
    if (each_row == 1) return state;
    const auto every_other = [&](int first) {
      return each(state, [&](const Value& line) { return slice(line, first, line.lanes() / 2, 2); });
    };
    return signature.combine(every_other(0), every_other(1));
  };
  std::vector<State> lines = rows;
  while (lines.size() > 1 || each_row > 1) {
    std::vector<State> next;
    for (std::size_t i = 0; i < lines.size(); i += 2)
      next.push_back(halved(i + 1 < lines.size() ? joined(lines[i], lines[i + 1]) : lines[i]));
    lines = next;
    each_row = std::max(1, each_row / 2);
  }
  return lines[0];
}

State shuffle(const State& state, const Value& source) {
  return each(state, [&](const Value& value) { return shuffle(value, source); });
}

int Teams::shared_states() const {
  if (adjacent) return size > plane ? cube / plane : 0;
  return cube - std::min(cube, std::max(count(), plane));
}

Team::Team(const Signature& signature, const Teams& teams, int lanes)
    : signature_(signature),
      teams_(teams),
      lanes_(lanes),
      shared_(StateArray::shared(signature.state(), lanes, teams.shared_states())) {}

Value Teams::number() const {
  if (count() == 1) return constant(u32, 0);
  return adjacent ? unit_pos() / size : unit_pos() % count();
}

Value Teams::member() const {
  if (size == 1) return constant(u32, 0);
  return adjacent ? unit_pos() % size : unit_pos() / count();
}

State Team::reduce(const State& state) const {
  const InStage stage("merge");
  if (teams_.size == 1) return state;
  if (!teams_.adjacent) return merge_interleaved(state);
  const State in_plane = shuffle_down(state, std::min(teams_.size, teams_.plane) / 2, 1);
  return teams_.size > teams_.plane ? merge_planes(in_plane) : in_plane;
}

State Team::all_reduce(const State& state) const {
  const InStage stage("merge");
  State total = reduce(state);
  if (teams_.size == 1) return total;
  if (teams_.adjacent && teams_.size <= teams_.plane)
    return shuffle(total, unit_pos() % teams_.plane - member());
  const StateArray totals = StateArray::shared(signature_.state(), lanes_, teams_.count());
  if_(member() == 0, [&] { totals.store(number(), total); });
  cube_barrier();
  return totals.load(number());
}

State Team::scan(const State& state, const Value& reach) const {
  const InStage stage("merge");
  const Value unit = unit_pos() % teams_.plane;
  const Value behind = reach.empty() ? member() : reach;
  const Value in_plane = teams_.size > teams_.plane ? min(behind, unit) : behind;
  State running = plane_scan(state, std::bind_front(&Signature::append, &signature_), in_plane,
                             std::min(teams_.size, teams_.plane), teams_.plane);
  if (teams_.size <= teams_.plane) return running;

  const Value plane = unit_pos() / teams_.plane;
  if_(unit == teams_.plane - 1, [&] { shared_.store(plane, running); });
  cube_barrier();
  const StateVariable total(running);
  for_range(unit, behind, teams_.plane, [&](const Value& passed) {
    total.set(signature_.append(shared_.load(plane - 1 - passed / teams_.plane), total.get()));
  });
  return total.get();
}

State Team::shuffle_down(const State& state, int from, int to) const {
  if (from < to) return state;
  const StateVariable total(state);
  each_distance(from, to, signature_.traits().ordered, [&](const Value& distance) {
    const State own = total.get();
    total.set(
        signature_.combine(own, each(own, [&](const Value& value) { return shuffle_xor(value, distance); })));
  });
  return total.get();
}

/// The first unit of each plane hands its state to the first plane.
State Team::merge_planes(const State& state) const {
  const int planes = teams_.cube / teams_.plane;
  const Value unit = unit_pos();
  if_(unit % teams_.plane == 0, [&] { shared_.store(unit / teams_.plane, state); });
  cube_barrier();
  const StateVariable total(state);
  if_(unit < teams_.plane, [&] { total.set(shuffle_down(shared_.load(unit % planes), planes / 2, 1)); });
  return total.get();
}

/// Half of the units hand their states to the others, again and again, and each has its own place in shared
/// memory. The units of a plane shuffle: last, or first where neighbours must be combined first.
State Team::merge_interleaved(const State& state) const {
  const int last = std::max(teams_.count(), teams_.plane);
  const bool is_ordered = signature_.traits().ordered;
  const Value unit = unit_pos();
  const auto in_plane = [&](const State& own) { return shuffle_down(own, teams_.plane / 2, teams_.count()); };
  const StateVariable total(is_ordered ? in_plane(state) : state);
  each_distance(teams_.cube / 2, last, is_ordered, [&](const Value& half) {
    const auto takes = [&](const Value& who) {
      return is_ordered ? (who & (2 * half - last)) == 0 : who < half;
    };
    if_(takes(unit - half), [&] { shared_.store(unit - last, total.get()); });
    cube_barrier();
    if_(takes(unit), [&] { total.set(signature_.combine(total.get(), shared_.load(unit + half - last))); });
  });
  if (!is_ordered && teams_.count() < teams_.plane)
    if_(unit < teams_.plane, [&] { total.set(in_plane(total.get())); });
  return total.get();
}

Value is_last_cube(const Buffer& counters, const Value& counter, const Value& cubes) {
  const InStage stage("merge");
  const Buffer verdict = shared_array(boolean, 1);
  cube_barrier();
  if_(unit_pos() == 0, [&] {
    const Value others = cast(u32, cubes) - 1;
    const Value is_last = counters.atomic_add(counter, 1, {Order::AcquireRelease}) == others;
    if_(is_last, [&] { counters.store(counter, 0); });
    verdict.store(0, is_last);
  });
  cube_barrier();
  return verdict.load(0);
}

}  // namespace cubefold
