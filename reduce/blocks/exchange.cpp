#include <cubefold/reduce/blocks/exchange.h>

namespace cubefold {

Value take_ticket(const Buffer& counters, const Operand& counter) {
  const Buffer ticket = shared_array(u32, 1);
  if_(unit_pos() == 0, [&] { ticket.store(0, counters.atomic_add(counter, 1)); });
  cube_barrier();
  return ticket.load(0);
}

void publish(const Buffer& counters, const Value& counter) {
  cube_barrier();
  if_(unit_pos() == 0, [&] { counters.atomic_add(counter, 1, {Order::Release}); });
}

void await(const Buffer& counters, const Value& counter, const Value& cubes) {
  if_(unit_pos() == 0, [&] {
    loop([&] { break_if(counters.atomic_add(counter, 0, {Order::Acquire}) == cast(u32, cubes)); });
  });
  cube_barrier();
}

Value publish_bit(const Buffer& counters, const Value& counter, const Value& bit) {
  const Buffer all = shared_array(u32, 1);
  cube_barrier();
  if_(unit_pos() == 0,
      [&] { all.store(0, counters.atomic_add(counter, bit, {Order::AcquireRelease}) | bit); });
  cube_barrier();
  return all.load(0);
}

void await_bits(const Buffer& counters, int count,
                const std::function<std::pair<Value, Value>(const Value&)>& counter_and_bits) {
  for_range(unit_pos(), count, cube_dim(), [&](const Value& which) {
    const auto [counter, bits] = counter_and_bits(which);
    if_(bits != 0,
        [&] { loop([&] { break_if((counters.atomic_add(counter, 0, {Order::Acquire}) & bits) == bits); }); });
  });
  cube_barrier();
}

}  // namespace cubefold
