#include <cubefold/reduce/blocks/scan.h>

namespace cubefold {

Value plane_votes(const Value& condition, int plane) {
  return cast(plane > 32 ? u64 : u32, ballot(condition));
}

Value plane_peers(const Value& key, int bits, int plane) {
  Value peers = plane_votes(constant(boolean, true), plane);
  for (int bit = 0; bit < bits; ++bit) {
    const Value is_set = (key & 1U << bit) != 0, votes = plane_votes(is_set, plane);
    peers = peers & (votes ^ select(is_set, 0, highest(votes.type())));
  }
  return peers;
}

Value earlier_votes(const Value& votes, int plane) {
  return votes & ((1 << cast(votes.type(), unit_pos() % plane)) - 1);
}

Value leading_votes(const Value& condition, int plane) {
  const Value votes = plane_votes(condition, plane);
  return cast(u32, count_ones(votes & ~(votes + 1)));
}

Value highest_bit(const Value& bits) {
  return bits.type().element_bits() - 1 - cast(u32, leading_zeros(bits));
}

State plane_scan(const State& state, const Join& join, const Value& behind, int size, int plane, int stride) {
  State running = state;
  for (int distance = 1; distance < size; distance *= 2) {
    const State earlier =
        each(running, [&](const Value& x) { return shuffle(x, unit_pos() % plane - distance * stride); });
    running = select(behind >= distance, join(earlier, running), running);
  }
  return running;
}

Value plane_scan(const Value& value, int plane) {
  const Join add = [](const State& a, const State& b) { return State{a[0] + b[0]}; };
  return plane_scan({value}, add, unit_pos() % plane, plane, plane)[0];
}

Value CubeScan::before(const Value& value) const {
  const Value running = plane_scan(value, plane_);
  if (cube_dim() == plane_) return running - value;
  const Value unit = unit_pos() % plane_;
  const Value own_plane = unit_pos() / plane_;
  if_(unit == plane_ - 1, [&] { totals_.store(own_plane, running); });
  cube_barrier();
  return running - value + plane_sum(select(unit < own_plane, totals_.load(min(unit, own_plane)), 0));
}

}  // namespace cubefold
