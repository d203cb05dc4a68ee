#include <cubefold/reduce/routines/scan.h>
#include <cubefold/reduce/segmented/window.h>

namespace cubefold::segmented {
namespace {

/// A unit adds up to this many cells one by one, which costs less than the plane's scan.
constexpr int few_cells = 8;
/// From this many windows on, a segment is read as a dense row is.
constexpr int long_windows = 4;
/// Windows start on a multiple of this many cells, and so on a cache line.
constexpr int aligned_cells = 8;

}  // namespace

Window::Window(const Signature& signature, const Blueprint& blueprint, const Given& given, const Block& block,
               const Value& limit)
    : signature_(signature),
      b_(blueprint),
      given_(given),
      block_(block),
      unit_(unit_pos() % b_.plane),
      base_((unit_pos() - unit_) * b_.run),
      back_(block.skew()),
      lowest_(min(back_, 1)),
      highest_(max((limit + back_) / b_.cell, 2) - 1),
      start_(highest(given.address()) / 2 + 1),
      starts_(shared_array(u32, b_.cube)),
      cells_(StateArray::shared(signature.state(), block.lanes(), b_.cube * b_.run)),
      running_(StateArray::shared(signature.state(), block.lanes(), b_.cube * b_.run)) {}

/// The fringes' loads are in flight beside those of the cells.
State Window::reduce(const Extent& elements) const {
  const Value first = (elements.begin + back_ + (b_.cell - 1)) / b_.cell;
  const Value end = max((elements.end() + back_) / b_.cell, first);
  const auto head = read_fringe(elements.begin, min(start_of(first), elements.end()));
  const auto tail = read_fringe(min(start_of(end), elements.end()), elements.end());
  const State cells = reduce_cells(first, end, elements.length > 0);
  const State before = signature_.combine(head(), cells);
  return signature_.combine(before, tail());
}

/// Each turn serves the first unit that has cells left, and all others whose cells are in the same window.
State Window::reduce_cells(const Value& first, const Value& end, const Value& is_wanted) const {
  const StateVariable own(signature_.identity(block_.lanes()));
  const Variable next(first);
  const Variable is_left(is_wanted);
  const auto take = [&](const State& state, const Value& is_member, const Value& reached) {
    own.set(select(is_member, signature_.combine(own.get(), state), own.get()));
    next.set(select(is_member, reached, next.get()));
    is_left.set(is_left.get() && !(is_member && reached == end));
  };
  const auto is_in_window = [&](const Value& cell) { return cell - start_.get() < size(); };
  loop([&] {
    break_if(ballot(is_left.get()) == 0);
    const Value from = plane_min(select(is_left.get(), next.get(), highest(end.type())));
    const Value is_leader = is_left.get() && next.get() == from;
    const Value is_new = !is_in_window(from);
    if_else(
        is_new && ballot(is_leader && end - from < long_windows * size()) == 0,
        [&] { take(reduce_long(from, plane_max(select(is_leader, end, from))), is_leader, end); },
        [&] {
          if_(is_new, [&] { fill(from / aligned_cells * aligned_cells); });
          const Value start = start_.get();
          const Value is_member = is_left.get() && is_in_window(next.get());
          const Value reached = min(end, start + size());
          const Value low = select(is_member, cast(u32, next.get() - start), 0);
          const Value high = select(is_member, cast(u32, reached - start), 0);
          if_else(
              ballot(high - low > few_cells) == 0, [&] { take(add_up(low, high), is_member, reached); },
              [&] { take(look_up(low, high), is_member, reached); });
        });
  });
  return own.get();
}

State Window::reduce_long(const Value& first, const Value& end) const {
  dense::Blueprint reading = b_.dense;
  reading.peels = reading.has_edges = false;
  const Value start = start_of(first);
  const State own =
      dense::gather_input(signature_, reading, given_,
                          block_.share(start, (end - first) * b_.cell, start, cast(start.type(), unit_)));
  return shuffle(Team(signature_, reading.teams, block_.lanes()).merge(own), constant(u32, 0));
}

std::function<State()> Window::read_fringe(const Value& begin, const Value& end) const {
  const Value zero = constant(begin.type(), 0);
  const Value last = max(end, 1) - 1;
  TileLines lines{begin, {}, {}};
  for (int i = 0; i < b_.cell - 1; ++i) {
    lines.positions.push_back(min(begin + i, last));
    lines.valid.push_back(i == 0 ? constant(boolean, true) : end - begin > i);
  }
  const auto state = dense::gather_tile(signature_, b_.dense.alone_by_elements(b_.cell - 1), given_,
                                        block_.share(zero, {}, zero, {}), lines);
  return [this, state, exists = begin < end] {
    return select(exists, state(), signature_.identity(block_.lanes()));
  };
}

void Window::fill(const Value& start) const {
  const int loads = b_.cell / b_.dense.line;
  TileLines lines{constant(start.type(), 0), {}, Values(loads, constant(boolean, true))};
  for (int i = 0; i < loads; ++i) lines.positions.push_back(constant(start.type(), i));
  std::vector<State> states;
  for (int i = 0; i < b_.run; ++i) {
    const Value cell = min(start + cast(start.type(), unit_) + i * b_.plane, highest_);
    const Value element = start_of(i == 0 && b_.dense.peels ? max(cell, lowest_) : cell);
    states.push_back(dense::gather_tile(signature_, b_.dense.alone(loads), given_,
                                        block_.share(element, {}, element, {}), lines)());
  }
  plane_barrier();
  for (int i = 0; i < b_.run; ++i) cells_.store(base_ + unit_ + i * b_.plane, states[i]);
  plane_barrier();
  start_.set(start);
}

State Window::add_up(const Value& from, const Value& to) const {
  const StateVariable total(signature_.identity(block_.lanes()));
  for_range(base_ + from, base_ + to, 1,
            [&](const Value& cell) { total.set(signature_.combine(total.get(), cells_.load(cell))); });
  return total.get();
}

/// Each unit takes a run of cells, with a running state that starts afresh where a segment's cells do. A
/// segment's state is the one at its last cell, with what earlier units hold of it.
State Window::look_up(const Value& from, const Value& to) const {
  const Value starts = mark_starts(from < to, from);
  State total = scan_run(starts);

  // The segment that runs into this unit's cells began with the nearest earlier unit that has a start.
  const Value votes = plane_votes(starts != 0, b_.plane);
  const Value reach = unit_ - highest_bit((votes & ((2 << cast(votes.type(), unit_)) - 1)) | 1);
  for (int distance = 1; distance < b_.plane; distance *= 2)
    total = select(reach >= distance, signature_.combine(shuffle(total, unit_ - distance), total), total);
  plane_barrier();

  const Value last = max(to, 1) - 1;
  const State own = running_.load(base_ + last);
  const State whole =
      select(from < last / b_.run * b_.run, signature_.combine(shuffle(total, last / b_.run - 1), own), own);
  return select(from < to, whole, signature_.identity(block_.lanes()));
}

Value Window::mark_starts(const Value& is_member, const Value& from) const {
  starts_.store(unit_pos(), 0);
  plane_barrier();
  if_(is_member, [&] {
    starts_.atomic_add(unit_pos() - unit_ + from / b_.run, 1 << from % b_.run, {Order::Relaxed, Scope::Cube});
  });
  plane_barrier();
  return starts_.load(unit_pos());
}

/// Stores the running state at each cell, and gives the last.
State Window::scan_run(const Value& starts) const {
  std::vector<State> run = cells_.load_run(unit_pos() * b_.run, b_.run);
  for (int i = 1; i < b_.run; ++i)
    run[i] = select((starts & (1U << i)) != 0, run[i], signature_.combine(run[i - 1], run[i]));
  running_.store_run(unit_pos() * b_.run, run);
  return run.back();
}

}  // namespace cubefold::segmented
