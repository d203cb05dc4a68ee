// Each unit of a plane stands for a chunk of neighbours, and knows its best score. A round finds the best
// chunk; then the whole plane looks into that chunk, strikes out its best element, and finds the next best.
// The work is the same for any data.
#include <cubefold/reduce/blocks/scan.h>
#include <cubefold/reduce/routines/select/ranked_row.h>
#include <cubefold/reduce/toolkit.h>

namespace cubefold::topk {
namespace {

/// Chunks lie an odd number of 16-byte lines apart, so that units reading their own meet in no bank.
int chunk_stride(int chunk) { return chunk >= 8 ? chunk + 4 : chunk; }

class Tournament {
 public:
  explicit Tournament(const Ranking& io)
      : io_(io),
        b_(io.b),
        type_(tournament_type(io.scoring.element_type())),
        slots_(shared_array(type_, b_.cube / b_.plane * tournament_slots(b_.chunk, b_.plane))),
        base_(unit_pos() / b_.plane * tournament_slots(b_.chunk, b_.plane)),
        unit_(unit_pos() % b_.plane),
        seat_(b_.plane - 1 - unit_) {}

  void play(const RankedRow& row) const {
    fill(row);
    plane_barrier();
    const Variable best(best_of_chunk());
    plane_barrier();
    const Value k = cast(u32, io_.args[b_.k]);
    for_range(0, k, b_.plane, [&](const Value& first) {
      // Each unit keeps one round's winner, so that they are written together.
      const StateVariable winner({constant(type_, 0), constant(u32, 0)});
      const Value rounds = min(k - first, b_.plane);
      for_range(0, rounds, 1, [&](const Value& round) {
        const State taken = take_best(best);
        winner.set(select(unit_ == round, taken, winner.get()));
      });
      if_(unit_ < rounds, [&] {
        const State own = winner.get();
        row.emit(io_.number(first + unit_), cast(io_.scoring.type(), own[0] - lift()), io_.number(own[1]));
      });
    });
    plane_barrier();
  }

 private:
  /// What raises an integer's score above 0, which marks an empty slot.
  int lift() const { return io_.scoring.element_type().is_float() ? 0 : 1; }
  Transfer aligned(int lanes) const { return {std::min(lanes * type_.bytes(), 16)}; }
  Value empty_slot() const { return base_ + b_.plane * chunk_stride(b_.chunk); }

  void fill(const RankedRow& row) const {
    const Value extent = cast(u32, io_.count());
    Values positions;
    Values lines;
    for (int first = 0; first < b_.plane * b_.chunk; first += b_.plane * b_.line) {
      positions.push_back(unit_ * b_.line + first);
      const Value scores = row.scores(io_.number(min(positions.back(), extent - b_.line)));
      lines.push_back(select(positions.back() < extent, cast(type_, scores) + lift(), 0));
    }
    for (std::size_t i = 0; i < lines.size(); ++i) {
      slots_.store(base_ + positions[i] / b_.chunk * chunk_stride(b_.chunk) + positions[i] % b_.chunk,
                   lines[i], aligned(b_.line));
    }
    if_(unit_ == 0, [&] { slots_.store(empty_slot(), 0); });
  }

  Value best_of_chunk() const {
    const Value scores = slots_.load(base_ + seat_ * chunk_stride(b_.chunk), b_.chunk, aligned(b_.chunk));
    return join_lanes(scores, larger);
  }

  /// Seats count from the plane's last unit, because the highest bit of a ballot is the cheapest to find.
  Value first_seat(const Value& condition) const {
    return cast(u32, leading_zeros(plane_votes(condition, b_.plane)));
  }

  /// Gives the best score left and its position.
  State take_best(const Variable& best) const {
    const Value top = plane_max(best.get());
    const Value chunk = first_seat(best.get() == top);
    // A slot is only ever touched by the unit in its seat, so rounds need no barrier.
    const Value is_seated = seat_ < b_.chunk;
    const Value slot = select(is_seated, base_ + seat_, empty_slot()) +
                       chunk * select(is_seated, constant(u32, chunk_stride(b_.chunk)), 0);
    const Value score = slots_.load(slot);
    const Value within = first_seat(score == top);
    const Value next = plane_max(select(seat_ == within, 0, score));
    if_(seat_ == within, [&] { slots_.store(slot, 0); });
    best.set(select(seat_ == chunk, next, best.get()));
    return {top, chunk * b_.chunk + within};
  }

  const Ranking& io_;
  const Blueprint& b_;
  Type type_;
  Buffer slots_;
  Value base_;
  Value unit_;
  Value seat_;
};

}  // namespace

int tournament_slots(int chunk, int plane) { return plane * chunk_stride(chunk) + 4; }
Type tournament_type(Type element) { return element.bytes() > (element.is_float() ? 4 : 2) ? u64 : u32; }

Kernel tournament_kernel(const Signature& signature, const Blueprint& b) {
  return trace_ranking("tournament", signature, b, [&](const Ranking& io) {
    const Tournament tournament(io);
    const int planes = b.cube / b.plane;
    // The compiler cannot tell that a plane's units agree on their row unless it comes from one of them.
    const Value first = io.number(cube_pos()) * planes + io.number(shuffle(unit_pos() / b.plane, 0));
    for_range(first, io.rows(), io.number(cube_count()) * planes,
              [&](const Value& row) { tournament.play(RankedRow(io, row)); });
  });
}

}  // namespace cubefold::topk
