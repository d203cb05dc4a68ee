// A signature's functions, as routines call them. typing.cpp has its making.
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/operation/mistakes.h>
#include <cubefold/reduce/operation/signature.h>

namespace cubefold {
namespace {

/// An index of all ones stands for none, and stays all ones in any type.
Value cast_index(Type type, const Value& index) {
  return cast(type, bitcast(signed_twin(index.type()), index));
}

}  // namespace

int Signature::state_bytes() const {
  int bytes = 0;
  for (const Type type : state_) bytes += type.bytes();
  return bytes;
}

std::int64_t Signature::entries() const {
  return definition_.gives_states ? words() : traits().k.value_or(1);
}

Empty Signature::when_empty() const {
  Empty strictest = Empty::Finished;
  if (definition_.gives_states) return strictest;
  for (const Member& member : members_) {
    if (member.output) strictest = std::max(strictest, member.instruction->when_empty(member.types));
  }
  return strictest;
}

State Signature::summary_of(const State& state) const {
  const std::size_t own = members_.back().first + members_.back().size;
  return state.part(own, state.size() - own);
}

State Signature::identity(int lanes) const {
  State state;
  for (const Member& member : members_) state.append(member.fold->identity());
  if (definition_.takes_states()) state.append(stored_->empty_summary());
  return splat(state, lanes);
}

Value Signature::read(const Values& elements, std::size_t member) const {
  return splat(members_[member].read(elements)[0], elements[0].lanes());
}

State Signature::lift_elements(const Values& elements, const Value& index) const {
  State state;
  for (std::size_t i = 0; i < members_.size(); ++i)
    state.append(members_[i].fold->lift(read(elements, i), index));
  return splat(state, elements[0].lanes());
}

State Signature::lift(const Values& elements, const Value& index) const {
  return definition_.takes_states() ? stored_->from_words(elements) : lift_elements(elements, index);
}

State Signature::join(Join how, const State& a, const State& b) const {
  State state;
  for (const Member& member : members_)
    state.append((*member.fold.*how)(a.part(member.first, member.size), b.part(member.first, member.size)));
  if (definition_.takes_states()) state.append(stored_->combine_summaries(summary_of(a), summary_of(b)));
  return splat(state, a[0].lanes());
}

Values Signature::results(const State& state, const Value& count) const {
  const Value elements = definition_.takes_states() ? StoredStates::count(summary_of(state)) : count;
  Values all;
  for (const Member& member : members_) {
    if (member.finish)
      all.append((*member.finish)(joined(state.part(member.first, member.size), {elements})));
  }
  return splat(all, state[0].lanes());
}

Values Signature::uncast_write(const Values& results, const Values& extras) const {
  Values widened;
  for (std::size_t i = 0; i < results.size(); ++i)
    widened.push_back(kinds_[i] == Result::Index ? cast_index(i64, results[i]) : results[i]);
  return write_ ? splat((*write_)(joined(widened, extras)), results[0].lanes()) : widened;
}

Values Signature::write(const Values& results, const Values& extras) const {
  const Values written = uncast_write(results, extras);
  Values outputs;
  for (std::size_t i = 0; i < written.size(); ++i) outputs.push_back(cast(outputs_[i], written[i]));
  return outputs;
}

Values Signature::finish(const State& state, const Value& count, const Values& extras,
                         const Value& first_index) const {
  if (definition_.gives_states) {
    const State summary = definition_.takes_states() ? State() : stored_->summary(count, first_index);
    return stored_->to_words(joined(state, splat(summary, state[0].lanes())));
  }
  const Values all = results(state, count);
  const std::size_t k = entries();
  Values outputs(outputs_.size() * k);
  for (std::size_t entry = 0; entry < k; ++entry) {
    Values one;
    for (std::size_t i = entry; i < all.size(); i += k) {
      const bool moves = !first_index.empty() && kinds_[i / k] == Result::Index;
      one.push_back(moves ? select(all[i] == highest(all[i].type()), all[i], all[i] - first_index) : all[i]);
    }
    const Values written = write(one, extras);
    for (std::size_t i = 0; i < written.size(); ++i) outputs[i * k + entry] = written[i];
  }
  return outputs;
}

State Signature::begin(const TileForm& form, bool wants_hooks) const {
  if (!uses_hooks(wants_hooks)) return identity(form.lanes);
  State state;
  for (const Member& member : members_) state.append(member.instruction->begin({form, member.types}));
  return state;
}

State Signature::step(const State& state, const TileForm& form, const InputTile& tile,
                      bool wants_hooks) const {
  if (!uses_hooks(wants_hooks)) {
    std::vector<State> lifted;
    for (int i = 0; i < form.size; ++i)
      lifted.push_back(select(tile.valid[i], lift(tile.lines[i], tile.indices[i]), identity(form.lanes)));
    return combine(state, tree(lifted, [&](const State& a, const State& b) { return combine(a, b); }));
  }
  State next;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    Tile own{{form, members_[i].types}, {}, tile.indices, tile.valid};
    for (const Values& line : tile.lines) own.lines.push_back(read(line, i));
    const State before = members_[i].instruction->begin(own);
    const State after = members_[i].instruction->step(state.part(next.size(), before.size()), own);
    check_types("step", after, "begin", before);
    next.append(after);
  }
  return next;
}

State Signature::end(const State& state, const TileForm& form, bool wants_hooks) const {
  if (!uses_hooks(wants_hooks)) return state;
  State ended;
  std::size_t first = 0;
  for (const Member& member : members_) {
    const TileShape shape{form, member.types};
    const std::size_t size = member.instruction->begin(shape).size();
    ended.append(member.instruction->end(state.part(first, size), shape));
    first += size;
  }
  return splat(ended, form.lanes);
}

}  // namespace cubefold
