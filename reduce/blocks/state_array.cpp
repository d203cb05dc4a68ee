#include <cubefold/reduce/blocks/state_array.h>

#include <numeric>

namespace cubefold {
namespace {

Transfer run_of(const Buffer& field, int count) { return {std::gcd(field.type().bytes() * count, 16)}; }

}  // namespace

StateArray StateArray::shared(const std::vector<Type>& state, int lanes, int length) {
  StateArray array;
  if (length == 0) return array;
  for (const Type type : state) array.fields.push_back(shared_array(type.line(type.lanes * lanes), length));
  return array;
}

StateArray StateArray::global(const Arguments& args, const std::vector<Slot>& slots) {
  StateArray array;
  for (const Slot slot : slots) array.fields.push_back(args.memory(slot));
  return array;
}

State StateArray::load(const Value& place) const {
  State state;
  for (const Buffer& field : fields) state.push_back(field.load(place));
  return state;
}

void StateArray::store(const Value& place, const State& state) const {
  for (std::size_t i = 0; i < state.size(); ++i) fields[i].store(place, state[i]);
}

std::vector<State> StateArray::load_run(const Value& place, int count, int spacing) const {
  std::vector<State> states(count);
  for (const Buffer& field : fields) {
    const Value run = field.load(place, count, run_of(field, spacing));
    const int lanes = field.type().lanes;
    for (int i = 0; i < count; ++i) states[i].push_back(slice(run, i * lanes, lanes));
  }
  return states;
}

void StateArray::store_run(const Value& place, const std::vector<State>& states, int spacing) const {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    State run;
    for (const State& state : states) run.push_back(state[i]);
    fields[i].store(place, concat(run), run_of(fields[i], spacing));
  }
}

State StateArray::load_line(const Value& place, int lanes) const {
  State state;
  for (const Buffer& field : fields) state.push_back(field.load(place * lanes, lanes, run_of(field, lanes)));
  return state;
}

void StateArray::store_line(const Value& place, const State& state) const {
  const int lanes = state[0].lanes();
  for (std::size_t i = 0; i < state.size(); ++i)
    fields[i].store(place * lanes, state[i], run_of(fields[i], lanes));
}

}  // namespace cubefold
