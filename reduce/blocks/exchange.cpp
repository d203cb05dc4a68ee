#include <cubefold/reduce/blocks/exchange.h>
#include <cubefold/reduce/toolkit.h>

#include <utility>

namespace cubefold {

Value take_ticket(const Buffer& counters, const Operand& counter) {
  const Buffer ticket = shared_array(u32, 1);
  if_(unit_pos() == 0, [&] { ticket.store(0, counters.atomic_add(counter, 1)); });
  cube_barrier();
  return ticket.load(0);
}

void publish(const Buffer& counters, const Value& counter) {
  const InStage stage("merge");
  cube_barrier();
  if_(unit_pos() == 0, [&] { counters.atomic_add(counter, 1, {Order::Release}); });
}

void await(const Buffer& counters, const Value& counter, const Value& cubes) {
  const InStage stage("merge");
  if_(unit_pos() == 0, [&] {
    loop([&] { break_if(counters.atomic_add(counter, 0, {Order::Acquire}) == cast(u32, cubes)); });
  });
  cube_barrier();
}

int FlaggedStates::words(const std::vector<Type>& state, int lanes) {
  int count = 0;
  for (const Type type : state) count += (type.bytes() + 3) / 4 * lanes;
  return count;
}

void FlaggedStates::store(const Value& place, const State& state) const {
  const InStage stage("merge");
  const Value first = place * words(state_, lanes_);
  for (int word = 0; const Value& value : state) {
    const bool is_narrow = value.type().element_bytes() < 4;
    const Value bits =
        is_narrow ? cast(u32, value.type().is_bool() ? value : bits_of(value)) : bitcast(u32, value);
    for (int i = 0; i < bits.lanes(); ++i, ++word) {
      const Value flagged = cast(u64, lane(bits, i)) | std::uint64_t{1} << 32;
      waits_ ? void(memory_.atomic_exchange(first + word, flagged)) : memory_.store(first + word, flagged);
    }
  }
}

State FlaggedStates::load(const Value& place, const Value& is_wanted) const {
  const InStage stage("merge");
  const int count = words(state_, lanes_);
  const StateVariable found(Values(count, constant(u32, 0)));
  if_(is_wanted, [&] {
    loop([&] {
      Values flagged;
      for (int i = 0; i < count; ++i)
        flagged.push_back(waits_ ? memory_.atomic_add(place * count + i, 0)
                                 : memory_.load(place * count + i));
      found.set(each(flagged, [](const Value& word) { return cast(u32, word); }));
      break_if(waits_ ? (tree(flagged, std::bit_and()) >> 32) != 0 : constant(boolean, true));
    });
  });
  const Values all = found.get();
  State state;
  for (std::size_t first = 0; const Type type : state_) {
    const int size = words({type}, lanes_);
    const Value bits = concat(all.part(std::exchange(first, first + size), size));
    const Type narrow = type.bytes() == 1 ? u8 : u16;
    state.push_back(type.is_bool() ? bits != 0 : bitcast(type, type.bytes() < 4 ? cast(narrow, bits) : bits));
  }
  return state;
}

}  // namespace cubefold
