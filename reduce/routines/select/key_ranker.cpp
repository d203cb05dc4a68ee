#include <cubefold/reduce/routines/select/key_ranker.h>

namespace cubefold::topk {
namespace {

constexpr Ordering in_cube{Order::Relaxed, Scope::Cube};

void each_key(const Value& count, const std::function<void(Value)>& body) {
  for_range(unit_pos(), count, cube_dim(), body);
}

}  // namespace

KeyRanker::KeyRanker(const Ranking& io, KeyArray keys, const Buffer& order, int order_length,
                     const Buffer& bins)
    : io_(io),
      keys_(std::move(keys)),
      order_(order),
      order_length_(order_length),
      bins_(bins),
      scan_(u32, io.b.plane),
      bounds_(shared_array(io.scoring.type(), 2)),
      crowding_(shared_array(u32, 1)) {}

/// Where there are units to spare, a few share each key's comparisons.
void KeyRanker::place_few(const Value& count, const Visit& visit) const {
  const int team = std::clamp(cube_dim() / 128, 1, 4);
  const Value member = unit_pos() % team;
  const int plane = io_.b.plane;
  for_range(unit_pos() / plane * (plane / team), count, cube_dim() / team, [&](const Value& first) {
    const Value own = first + unit_pos() % plane / team;
    const Key key = keys_.load(min(own, count - 1));
    const Variable greater(constant(u32, 0));
    for_range(member, count, team,
              [&](const Value& other) { greater.set(greater.get() + cast(u32, keys_.load(other) > key)); });
    Value place = greater.get();
    for (int distance = 1; distance < team; distance *= 2) place = place + shuffle_xor(place, distance);
    if_(own < count && member == 0, [&] { visit(place, key); });
  });
}

/// Keys are compared within buckets of scores. If they crowd into a few, as ties do, they are sorted instead.
void KeyRanker::place(const Value& count, const Visit& visit) const {
  if (io_.b.capacity <= few()) return place_few(count, visit);
  if_else(
      count <= few(), [&] { place_few(count, visit); },
      [&] {
        const Buckets buckets = span_of_scores(count);
        const Value comparisons = fill_buckets(count, buckets);
        if_else(
            count <= order_length_ && comparisons <= count * 64,
            [&] { place_in_buckets(count, buckets, visit); },
            [&] {
              sort(count);
              each_key(count, [&](const Value& i) { visit(i, keys_.load(i)); });
            });
      });
}

KeyRanker::Buckets KeyRanker::span_of_scores(const Value& count) const {
  const Type type = io_.scoring.type();
  if_(unit_pos() == 0, [&] {
    bounds_.store(0, concat(std::array{highest(type), lowest(type)}));
    crowding_.store(0, 0);
  });
  each_key(constant(u32, 1 << io_.b.digit_bits), [&](const Value& bin) { bins_.store(bin, 0); });
  cube_barrier();
  const Variable low(highest(type));
  const Variable high(lowest(type));
  each_key(count, [&](const Value& i) {
    low.set(min(low.get(), keys_.load(i).score));
    high.set(max(high.get(), keys_.load(i).score));
  });
  const Values extremes{plane_min(low.get()), plane_max(high.get())};
  if_(unit_pos() % io_.b.plane == 0, [&] {
    bounds_.atomic_min(0, extremes[0], in_cube);
    bounds_.atomic_max(1, extremes[1], in_cube);
  });
  cube_barrier();
  const Value bottom = bounds_.load(0);
  const Value top = bounds_.load(1);
  const Scoring::Gap gap = io_.scoring.gap_around_zero(bottom, top);
  const Value bits = type.element_bits() - leading_zeros(top - bottom - gap.size);
  return {top, max(bits, io_.b.digit_bits) - io_.b.digit_bits, gap.top, gap.size};
}

/// Leaves each bin with the place where its bucket starts, and gives the comparisons that all buckets will
/// take.
Value KeyRanker::fill_buckets(const Value& count, const Buckets& buckets) const {
  each_key(count, [&](const Value& i) { bins_.atomic_add(buckets.of(keys_.load(i)), 1, in_cube); });
  cube_barrier();
  const int stretch = (1 << io_.b.digit_bits) / cube_dim();
  const auto each_bin = [&](const std::function<void(const Value&, const Value&)>& body) {
    for_range(unit_pos() * stretch, (unit_pos() + 1) * stretch, 1,
              [&](const Value& bin) { body(bin, bins_.load(bin)); });
  };
  const Variable total(constant(u32, 0));
  const Variable squares(constant(u32, 0));
  each_bin([&](const Value& /*bin*/, const Value& size) {
    total.set(total.get() + size);
    squares.set(squares.get() + size * size);
  });
  const Variable start(scan_.before(total.get()));
  each_bin([&](const Value& bin, const Value& size) {
    bins_.store(bin, start.get());
    start.set(start.get() + size);
  });
  const Value in_plane = plane_sum(squares.get());
  if_(unit_pos() % io_.b.plane == 0, [&] { crowding_.atomic_add(0, in_plane, in_cube); });
  cube_barrier();
  return crowding_.load(0);
}

void KeyRanker::place_in_buckets(const Value& count, const Buckets& buckets, const Visit& visit) const {
  each_key(count, [&](const Value& i) {
    const Value entry = cast(order_.type(), i);
    order_.store(bins_.atomic_add(buckets.of(keys_.load(i)), 1, in_cube), entry);
  });
  cube_barrier();  // each bin now has the place where its bucket ends
  each_key(count, [&](const Value& i) {
    const Key key = keys_.load(order_.load(i));
    const Value bucket = buckets.of(key);
    const Value start = select(bucket == 0, 0, bins_.load(max(bucket, 1) - 1));
    const Variable place(start);
    for_range(start, bins_.load(bucket), 1, [&](const Value& other) {
      place.set(place.get() + cast(u32, keys_.load(order_.load(other)) > key));
    });
    visit(place.get(), key);
  });
}

/// A bitonic network in the form whose comparators all point one way, so that places past the count need not
/// exist: the first step of each merge compares mirrored places.
void KeyRanker::sort(const Value& count) const {
  const auto compare_all = [&](const Value& distance, const Value& partner_mask) {
    const Variable pair(unit_pos());
    loop([&] {
      const Value low = pair.get() + (pair.get() & -distance);
      break_if(low >= count);
      const Value high = low ^ partner_mask;
      if_(high < count, [&] {
        const Key a = keys_.load(low);
        const Key b = keys_.load(high);
        const Value swaps = b > a;
        keys_.store(low, select(swaps, b, a));
        keys_.store(high, select(swaps, a, b));
      });
      pair.set(pair.get() + cube_dim());
    });
    cube_barrier();
  };
  const Variable run(constant(u32, 1));
  loop([&] {
    break_if(run.get() >= count);
    const Variable distance(run.get());
    loop([&] {
      const Value now = distance.get();
      compare_all(now, select(now == run.get(), now * 2 - 1, now));
      break_if(now == 1);
      distance.set(now >> 1);
    });
    run.set(run.get() * 2);
  });
}

}  // namespace cubefold::topk
