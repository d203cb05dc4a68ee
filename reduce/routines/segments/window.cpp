#include <cubefold/reduce/blocks/scan.h>
#include <cubefold/reduce/routines/segments/window.h>

namespace cubefold::segmented {
namespace {

/// From this many windows on, a segment is read as a dense row is.
constexpr int long_windows = 2;

}  // namespace

Window::Window(const Io& io, const Blueprint& blueprint, const Block& block, Work work)
    : signature_(io.signature),
      b_(blueprint),
      w_(*blueprint.windows),
      work_(std::move(work)),
      path_(blueprint, io.args),
      cells_(io, blueprint, block, work_.elements.end),
      size_(cells_.per_window()),
      nothing_(io.signature.identity(block.lanes())),
      unit_(unit_pos() % b_.plane),
      starts_(shared_array(u32, b_.cube)),
      start_(cells_.window_at(work_.elements.begin)),
      next_(work_.first),
      carried_(nothing_),
      scanned_(start_.get()),
      ended_(constant(u32, 0)),
      pieces_(Values(std::size_t{2} * w_.batches, work_.elements.begin)),
      reached_(nothing_) {}

/// A unit that waits for one load waits for all that it has started, so each turn starts them all together.
void Window::sweep(const BoundsCheck& check, const Deliver& deliver) const {
  loop([&] {
    std::vector<Values> bounds;
    for (int i = 0; i < w_.batches; ++i)
      bounds.push_back(path_.bounds_of(min(segment_of(next_.get(), i), work_.end - 1)));
    const std::vector<LoadedTile> tiles = cells_.read(start_.get());
    deliver_ended(deliver);
    break_if(next_.get() == work_.end);

    std::vector<Extent> pieces;
    for (const Values& two : bounds) {
      check.see(two);
      pieces.push_back(path_.extent_of(two, work_.elements));
    }
    const Value starts = mark_starts(pieces);
    scan(cells_.run_of(start_.get(), tiles), starts);
    move_on(pieces);
    pass_long_segment(pieces);
  });
}

Value Window::segment_of(const Value& first, int batch) const {
  return first + cast(first.type(), unit_) + batch * b_.plane;
}

/// Gives the unit's bits.
Value Window::mark_starts(const std::vector<Extent>& pieces) const {
  starts_.store(unit_pos(), 0);
  plane_barrier();
  for (int i = 0; i < w_.batches; ++i) {
    const Extent cells = cells_.among(pieces[i]);
    const Value cell = cells.begin - start_.get();
    if_(segment_of(next_.get(), i) < work_.end && cells.begin < cells.end && cell < size_, [&] {
      starts_.atomic_add(unit_pos() - unit_ + cast(u32, cell) / w_.run, 1 << cast(u32, cell) % w_.run,
                         {Order::Relaxed, Scope::Cube});
    });
  }
  plane_barrier();
  return starts_.load(unit_pos());
}

/// Stores each cell's state since its segment's start or its run's, whichever is later, though the first
/// unit's run goes on from the window before.
void Window::scan(std::vector<State> run, const Value& starts) const {
  const InStage stage("merge");
  const auto goes_on = [&](int i) { return (starts & (1U << i)) == 0; };
  run[0] = select(goes_on(0) && unit_ == 0, signature_.append(carried_.get(), run[0]), run[0]);
  for (int i = 1; i < w_.run; ++i) run[i] = select(goes_on(i), signature_.append(run[i - 1], run[i]), run[i]);
  cells_.keep(run);

  // The segment that runs out of this unit's run began with the nearest unit so far that has a start.
  const Value votes = plane_votes(starts != 0, b_.plane);
  const Value reach = unit_ - highest_bit((votes & ((2 << cast(votes.type(), unit_)) - 1)) | 1);
  const State reached =
      Team(signature_, {b_.plane, b_.cube, b_.plane}, run[0][0].lanes()).scan(run.back(), reach);
  reached_.set(reached);
  carried_.set(shuffle(reached, constant(u32, b_.plane - 1)));
  plane_barrier();
}

/// To the next window, or if all the batches' segments end in this one, to where the last of them does.
void Window::move_on(const std::vector<Extent>& pieces) const {
  const Value start = start_.get();
  Value ended = constant(u32, 0);
  Values bounds(std::size_t{2} * w_.batches);
  for (int i = 0; i < w_.batches; ++i) {
    const Value ends = segment_of(next_.get(), i) < work_.end && cells_.among(pieces[i]).end <= start + size_;
    ended = ended + select(ended == i * b_.plane, leading_votes(ends, b_.plane), 0);
    bounds[i] = pieces[i].begin;
    bounds[w_.batches + i] = pieces[i].end;
  }
  scanned_.set(start);
  ended_.set(ended);
  pieces_.set(bounds);
  next_.set(next_.get() + cast(start.type(), ended));
  const Value last = cells_.window_at(shuffle(pieces.back().end, b_.plane - 1));
  start_.set(select(ended == w_.batches * b_.plane, max(last, start), start + size_));
}

/// Takes in the whole windows that the carried segment fills, but for one in which it ends.
void Window::pass_long_segment(const std::vector<Extent>& pieces) const {
  const Value start = start_.get();
  Value end = start;
  for (const Extent& piece : pieces)
    end = max(end, select(cells_.among(piece).begin < start, cells_.among(piece).end, 0));
  if_(ballot(end > start + long_windows * size_) != 0, [&] {
    start_.set(start + (plane_max(end) - 1 - start) / size_ * size_);
    const State passed = cells_.reduce({start, start_.get()});
    carried_.set(signature_.combine(carried_.get(), passed));
  });
}

void Window::deliver_ended(const Deliver& deliver) const {
  const Value ended = ended_.get();
  const Values bounds = pieces_.get();
  for (int i = 0; i < w_.batches; ++i) {
    if_(ended > i * b_.plane, [&] {
      const Extent piece{bounds[i], bounds[w_.batches + i]};
      const State state = look_up(cells_.among(piece));
      if_(unit_ + i * b_.plane < ended, [&] {
        deliver(segment_of(next_.get() - cast(next_.type(), ended), i), piece,
                cells_.with_fringes(piece, state));
      });
    });
  }
}

/// The state at the last of the cells, after what earlier units have of them.
State Window::look_up(const Extent& cells) const {
  const Value start = scanned_.get();
  const Value last = cast(u32, cells.end - 1 - start) % size_;
  const Value owner = last / w_.run;
  const State own = cells_.kept(last);
  const State whole = select(owner > 0 && cells.begin < start + cast(start.type(), owner * w_.run),
                             signature_.append(shuffle(reached_.get(), owner - 1), own), own);
  return select(cells.begin < cells.end, whole, nothing_);
}

}  // namespace cubefold::segmented
