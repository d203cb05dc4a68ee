#include <cubefold/reduce/routines/scan/restarts.h>

namespace cubefold::scan {
namespace {

class Marker {
 public:
  Marker(const Signature& signature, const Blueprint& blueprint)
      : b_(blueprint.restarts.value()),
        reverse_(blueprint.reverse),
        io_(signature, blueprint.io),
        bounds_(b_.bounds, io_.args),
        offsets_(io_.args[b_.bounds.segments] + 1) {}

  void run() const {
    each_of((io_.count() - 1) / word_bits + 1, [&](const Value& word) { mark(word); });
    if (!b_.bounds.errors) return;
    each_of(offsets_ - 1, [&](const Value& segment) { bounds_.report(segment, bounds_.of(segment)); });
  }

 private:
  /// Each cube takes a stretch of the items.
  void each_of(const Value& count, const std::function<void(Value)>& visit) const {
    const Value each = count / io_.number(cube_count()) + 1, first = io_.number(cube_pos()) * each;
    for_range(first + io_.number(unit_pos()), min(first + each, count), cube_dim(), visit);
  }

  /// The offsets as the scan meets them, and past the last the end of the axis.
  Value start(const Value& number) const {
    const Value inside = min(number, offsets_ - 1);
    const Value offset = bounds_.clamped(bounds_.begin_of(reverse_ ? offsets_ - 1 - inside : inside),
                                         io_.number(0), io_.count());
    return select(number < offsets_, reverse_ ? io_.count() - offset : offset, io_.count());
  }

  /// The first of the offsets from `low` up to `high` that is not below a position, or else `high`.
  Value first_from(const Value& position, const Value& low, const Value& high) const {
    return first_not_below(low, high, [&](const Value& number) { return start(number) < position; });
  }

  void mark(const Value& word) const {
    const Value first = word * word_bits, end = min(first + word_bits, io_.count());
    const Variable next(first_from(first, io_.number(0), offsets_)), bits(constant(u32, 0));
    io_.args.memory(b_.before).store(word, select(next.get() > 0, start(next.get() - 1), 0));
    loop([&] {
      const Value at = start(next.get()), after = next.get() + 1;
      break_if(at - first >= end - first);
      bits.set(bits.get() | 1 << cast(u32, at - first));
      // It searches only past empty segments.
      next.set(first_from(at + 1, after, select(start(after) > at, after, offsets_)));
    });
    io_.args.memory(b_.bits).store(word, bits.get());
    io_.args.memory(b_.after).store(word, start(next.get()));
  }

  const Blueprint::Restarts& b_;
  bool reverse_;
  Io io_;
  Bounds bounds_;
  Value offsets_;  // how many there are
};

}  // namespace

Kernel restarts_kernel(const Signature& signature, const Blueprint& blueprint) {
  return trace("mark_restarts", CubeDim{blueprint.teams.cube}, [&] { Marker(signature, blueprint).run(); });
}

Stretch stretch_of(const Io& io, const Blueprint& blueprint, const Value& positions, bool are_aligned) {
  if (!blueprint.restarts) return {{}, io.number(0), io.count()};
  const auto read = [&](Slot slot) {
    Values words;
    for (int i = 0; i < positions.lanes(); ++i)
      words.push_back(
          io.args.memory(slot).load(min(lane(positions, are_aligned ? 0 : i), io.count() - 1) / word_bits));
    return concat(words);
  };
  const Value bit = cast(u32, positions) % word_bits, bits = read(blueprint.restarts->bits);
  const Value back = bits << (word_bits - 1 - bit), ahead = bits >> bit >> 1;
  return {(bits >> bit & 1) != 0,
          select(back != 0, positions - io.number(leading_zeros(back)), read(blueprint.restarts->before)),
          select(ahead != 0, positions + io.number(count_ones(ahead ^ (ahead - 1))),
                 read(blueprint.restarts->after))};
}

}  // namespace cubefold::scan
