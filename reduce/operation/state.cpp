#include <cubefold/ir/fail.h>
#include <cubefold/ir/tracer.h>
#include <cubefold/reduce/state.h>

namespace cubefold {
namespace {

void check_sizes(std::size_t a, std::size_t b, Where where) {
  if (a != b) mistake(where, fmt::format("a state of {} values meets one of {}", a, b));
}

}  // namespace

State each(const State& state, const std::function<Value(const Value&)>& change) {
  State changed;
  for (const Value& value : state) changed.push_back(change(value));
  return changed;
}

State select(const Value& condition, const State& a, const State& b, Where where) {
  check_sizes(a.size(), b.size(), where);
  State chosen;
  for (std::size_t i = 0; i < a.size(); ++i)
    chosen.push_back(select(condition, {a[i], where}, {b[i], where}));
  return chosen;
}

StateVariable::StateVariable(const State& initial) {
  for (const Value& value : initial) fields_.emplace_back(value);
}

State StateVariable::get() const {
  State state;
  for (const Variable& field : fields_) state.push_back(field.get());
  return state;
}

void StateVariable::set(const State& state, Where where) const {
  check_sizes(fields_.size(), state.size(), where);
  for (std::size_t i = 0; i < state.size(); ++i) fields_[i].set({state[i], where});
}

}  // namespace cubefold
