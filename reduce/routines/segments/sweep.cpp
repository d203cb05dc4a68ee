// The first launch: each worker goes through its segments, a plane's width of them at a time.
#include <cubefold/reduce/blocks/scan.h>
#include <cubefold/reduce/routines/segments/bounds_check.h>
#include <cubefold/reduce/routines/segments/window.h>

namespace cubefold::segmented {
namespace {

/// The part of a segment that lies in a worker's stretch.
struct Piece {
  Value start, count;
  Value index;  ///< Of its first element, in the segment.

  Extent extent() const { return {start, start + count}; }
  Value as_line() const { return concat(std::array{start, count, index, index}); }
  static Piece from_line(const Value& line) { return {lane(line, 0), lane(line, 1), lane(line, 2)}; }
};

class Worker {
 public:
  Worker(const Io& io, const Blueprint& b, const Value& number, const Value& block)
      : io_(io),
        b_(b),
        path_(b, io.args),
        block_(io, b, block),
        check_(b, io.args),
        number_(number),
        unit_(io_.number(unit_pos() % b.plane)),
        stretch_(path_.stretch()),
        from_(cast(path_.type(), number) * stretch_),
        ends_(path_.find({from_, from_ + stretch_})),
        continued_(ends_[0].started - 1),
        last_(ends_[1].started - 1),
        first_(max(ends_[0].started, 1) - 1),
        top_(max(ends_[1].started, 1) - 1) {
    if_(block == 0 && unit_ == 0, [&] { note_cut(); });
  }

  void run() const {
    reduce();
    check_.report(first_, ends_[1].started);
  }

 private:
  void reduce() const {
    if (b_.is_across())
      return each_batch([&](const Value& segment, const Piece& piece) { run_across(segment, piece); });
    if (b_.windows) return run_windows();
    each_batch([&](const Value& segment, const Piece& piece) {
      const State state = reduce_in_teams(piece);
      if_(segment <= last_, [&] { deliver(segment, piece.extent(), state); });
    });
  }

  /// Each unit of the plane gets a segment.
  void each_batch(const std::function<void(const Value& segment, const Piece& piece)>& work) const {
    // Each batch's bounds are loaded during the one before.
    const StateVariable ahead(path_.bounds_of(min(first_ + unit_, top_)));
    for_range(first_, ends_[1].started, b_.plane, [&](const Value& first) {
      const Value segment = first + unit_;
      check_.see(ahead.get());
      const Piece piece = piece_of(segment, path_.extent_of(ahead.get(), path_.axis()));
      ahead.set(path_.bounds_of(min(segment + b_.plane, top_)));
      work(segment, piece);
    });
  }

  void run_windows() const {
    const Value begin = piece_of(first_, path_.extent_of(first_)).start;
    const Value end = piece_of(top_, path_.extent_of(top_)).extent().end;
    if_(ends_[1].started > 0, [&] {
      Window(io_, b_, block_, {first_, ends_[1].started, {begin, max(begin, end)}})
          .sweep(check_, std::bind_front(&Worker::deliver, this));
    });
  }

  /// The whole plane takes each unit's piece in turn.
  void run_across(const Value& segment, const Piece& piece) const {
    const Value first = segment - unit_;
    for_range(first, min(first + b_.plane, ends_[1].started), 1, [&](const Value& next) {
      const Piece shared = Piece::from_line(shuffle(piece.as_line(), cast(u32, next - first)));
      const State state = fold(io_.reader, shared, alone());
      deliver(next, shared.extent(), state);
    });
  }

  void note_cut() const {
    const Value beyond = max(ends_[1].start + path_.weight_of(last_), from_ + stretch_) - (from_ + stretch_);
    const Value sharers =
        min(io_.number((beyond + stretch_ - 1) / stretch_) + 1, io_.args[b_.workers] - number_);
    io_.args.memory(b_.cuts).store(number_,
                                   concat(std::array{last_, select(last_ == continued_, 0, sharers)}));
  }

  /// Nothing, past the worker's last segment.
  Piece piece_of(const Value& segment, const Extent& whole) const {
    if (b_.keeps_whole)
      return {whole.begin, select(segment <= last_ && segment != continued_, whole.length(), 0),
              io_.number(0)};
    const auto elements_before = [&](const Value& distance, const MergePath::Place& place) {
      const Value elements = max(distance, place.start + overhead) - (place.start + overhead);
      return io_.number(min(elements, cast(path_.type(), whole.length())));
    };
    const Value skipped = select(segment == continued_, elements_before(from_, ends_[0]), 0);
    const Value stop = select(segment == last_, elements_before(from_ + stretch_, ends_[1]), whole.length());
    return {whole.begin + skipped, select(segment <= last_, max(stop, skipped) - skipped, 0), skipped};
  }

  void deliver(const Value& segment, const Extent& piece, const State& state) const {
    if (b_.keeps_whole) return if_(segment != continued_, [&] { block_.finish(segment, piece, state); });
    if_else(
        segment == continued_ || segment == last_,
        [&] { block_.store(number_ * 2 + select(segment == continued_, io_.number(0), 1), state); },
        [&] { block_.finish(segment, piece, state); });
  }

  Share alone() const { return {.loads = b_.loads, .depth = b_.depth}; }

  State fold(const TileReader& reader, const Piece& piece, const Share& share) const {
    return fold_row(reader, block_.stretch(piece.start, piece.count, piece.index), share);
  }

  /// Each unit brings a piece, and gets its state.
  State reduce_in_teams(const Piece& piece) const {
    if (b_.plane == 1) return fold(io_.reader, piece, alone());

    // A few elements are read one by one, with no head or tail.
    const Piece if_tiny{piece.start, select(piece.count <= b_.tiny, piece.count, 0), piece.index};
    const StateVariable own(fold(io_.reader.by_elements(), if_tiny,
                                 {.loads = std::min({b_.loads * b_.io.reader.line, b_.tiny, 8})}));
    const Buffer queue = shared_array(io_.args.address().line(4), b_.cube);
    // A small team is worth its idle members for a few tiles. Past that, the plane's wide reads win.
    const int middling =
        b_.team == b_.plane ? b_.tiny : std::max(b_.tiny, 4 * b_.team * b_.io.reader.line * b_.loads);
    if (middling > b_.tiny)
      take_turns(b_.team, piece.count > b_.tiny && piece.count <= middling, piece, queue, own);
    take_turns(b_.plane, piece.count > middling, piece, queue, own);
    return own.get();
  }

  /// The chosen pieces queue up, and the plane's teams take as many at a time as there are teams.
  void take_turns(int size, const Value& is_chosen, const Piece& piece, const Buffer& queue,
                  const StateVariable& own) const {
    const Team team(io_.signature, {size, b_.cube, b_.plane}, block_.lanes());
    const int teams = b_.plane / size;
    const Value unit = unit_pos() % b_.plane;
    const Value base = unit_pos() - unit;
    const Value votes = plane_votes(is_chosen, b_.plane);
    if_(votes != 0, [&] {
      const Value queued = cast(u32, count_ones(votes));
      const Value turn = cast(u32, count_ones(earlier_votes(votes, b_.plane)));
      if_(is_chosen, [&] { queue.store(base + turn, piece.as_line()); });
      plane_barrier();
      for_range(0, queued, teams, [&](const Value& first) {
        const Value taken = first + unit / size;
        Piece next = Piece::from_line(queue.load(base + min(taken, queued - 1)));
        if (teams > 1) next.count = select(taken < queued, next.count, 0);
        const Share share{size, io_.number(team.member()), b_.loads, size < b_.plane ? 1 : b_.depth};
        const State merged = team.reduce(fold(io_.reader, next, share));
        const State handed = shuffle(merged, (turn - first) * size);
        own.set(select(is_chosen && turn - first < teams, handed, own.get()));
      });
      plane_barrier();
    });
  }

  const Io& io_;
  const Blueprint& b_;
  MergePath path_;
  Block block_;
  BoundsCheck check_;
  Value number_;
  Value unit_;
  Value stretch_;
  Value from_;
  std::array<MergePath::Place, 2> ends_;
  Value continued_;    // the segment that an earlier worker started; all ones if there is none
  Value last_;         // likewise
  Value first_, top_;  // the first and the last that it has any of, or 0
};

}  // namespace

Kernel sweep_kernel(const Signature& signature, const Blueprint& b) {
  return trace(signature.kernel_name() + "_segments", CubeDim{b.cube, b.resident}, [&] {
    const Io io(signature, b.io);
    // The compiler cannot tell that a plane's units agree on their worker unless it comes from one of them.
    const Value plane = io.cube() * (b.cube / b.plane) + io.number(shuffle(unit_pos() / b.plane, 0));
    const Arguments::Division place = io.args.divide(plane, b.blocks);
    if_(place.quotient < io.args[b.workers], [&] { Worker(io, b, place.quotient, place.remainder).run(); });
  });
}

}  // namespace cubefold::segmented
