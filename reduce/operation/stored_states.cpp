#include <cubefold/reduce/operation/stored_states.h>

namespace cubefold {
namespace {

constexpr unsigned foreign = 1, overlapping = 2;

Value to_word(const Value& value) {
  return cast(i64, value.type().is_bool() ? value : bitcast(unsigned_twin(value.type()), value));
}

Value from_word(Type type, const Value& word) {
  return type.is_bool() ? word != 0 : bitcast(type, cast(unsigned_twin(type), word));
}

}  // namespace

State StoredStates::summary(const Value& count, const Value& first_index) const {
  if (!has_indices_) return {count, constant(u32, 0)};
  return select(count == 0, empty_summary(), {count, constant(u32, 0), first_index, first_index + count});
}

State StoredStates::empty_summary() const {
  const State none{constant(u64, 0), constant(u32, 0), highest(u64), constant(u64, 0)};
  return none.part(0, words() - state_.size());
}

/// Chunks that start together are sure to meet here if no other starts before them, whatever the order.
State StoredStates::combine_summaries(const State& a, const State& b) const {
  if (!has_indices_) return {a[0] + b[0], a[1] | b[1]};
  const Value clash = a[0] > 0 && b[0] > 0 && (a[2] == b[2] || a[3] == b[3]);
  return {a[0] + b[0], a[1] | b[1] | select(clash, constant(u32, overlapping), 0), min(a[2], b[2]),
          max(a[3], b[3])};
}

Value StoredStates::faults(const State& summary) const {
  if (!has_indices_) return summary[1];
  const Value is_crowded = summary[0] > summary[3] - summary[2];
  return summary[1] | select(is_crowded, constant(u32, overlapping), 0);
}

/// Faults spoil the tag, so that what was merged from bad states is bad too.
Values StoredStates::to_words(const State& state) const {
  Values words = each(state, to_word);
  const State summary = state.part(state_.size(), state.size() - state_.size());
  words[state_.size() + 1] = to_word(cast(u64, faults(summary)) ^ tag_);
  return words;
}

State StoredStates::from_words(const Values& words) const {
  State state;
  for (std::size_t i = 0; i < words.size(); ++i)
    state.push_back(from_word(i < state_.size() ? state_[i] : u64, words[i]));
  Value& tag = state[state_.size() + 1];
  tag = select(tag == tag_, 0, constant(u32, foreign));
  return state;
}

}  // namespace cubefold
