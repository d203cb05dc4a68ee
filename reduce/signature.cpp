// A signature's functions, as routines call them. typing.cpp has its making.
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/mistakes.h>
#include <cubefold/reduce/signature.h>

namespace cubefold {
namespace {

void extend(Values& to, const Values& more) { to.insert(to.end(), more.begin(), more.end()); }

Values part(const Values& values, std::size_t first, std::size_t size) {
  const auto taken = std::span(values).subspan(first, size);
  return {taken.begin(), taken.end()};
}

/// A value's bits as an i64, and back.
Value to_word(const Value& value) {
  return cast(i64, value.type().is_bool() ? value : bitcast(unsigned_twin(value.type()), value));
}
Value from_word(Type type, const Value& word) {
  return type.is_bool() ? word != 0 : bitcast(type, cast(unsigned_twin(type), word));
}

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
  for (const Member& member : members_)
    strictest = std::max(strictest, member.instruction->when_empty(member.types));
  return strictest;
}

// States that come from a tensor bring their counts, which add up in one more value at the state's end.

State Signature::identity(int lanes) const {
  State state;
  for (const Member& member : members_) extend(state, member.instruction->identity(member.types));
  if (definition_.takes_states()) state.push_back(constant(u64, 0));
  return splat(state, lanes);
}

Value Signature::read(const Values& elements, std::size_t member) const {
  const ReadFunction& function = definition_.members[member].read;
  return function ? splat(function(elements), elements[0].lanes()) : elements[0];
}

State Signature::lift(const Values& elements, const Value& index) const {
  State state;
  if (definition_.takes_states()) {
    for (std::size_t i = 0; i < state_.size(); ++i) state.push_back(from_word(state_[i], elements[i]));
    return state;
  }
  for (std::size_t i = 0; i < members_.size(); ++i) {
    extend(state,
           members_[i].instruction->lift(cast(members_[i].types.accumulation, read(elements, i)), index));
  }
  return splat(state, elements[0].lanes());
}

State Signature::join(Join how, const State& a, const State& b) const {
  State state;
  for (const Member& member : members_) {
    extend(state, (member.instruction->*how)(part(a, member.first, member.size),
                                             part(b, member.first, member.size)));
  }
  if (definition_.takes_states()) state.push_back(a.back() + b.back());
  return splat(state, a[0].lanes());
}

Values Signature::results(const State& state, const Value& count) const {
  Values all;
  for (const Member& member : members_) {
    const State own = part(state, member.first, member.size);
    const Values finished =
        member.instruction->finish(own, definition_.takes_states() ? state.back() : count);
    if (const std::size_t due = member.instruction->traits().results.size() * traits().k.value_or(1);
        finished.size() != due) {
      Values suspects = finished;
      extend(suspects, member.instruction->identity(member.types));
      blame(suspects,
            fmt::format(
                "finish gives {} values where {} are due: write a finish, or list the results in traits",
                finished.size(), due));
    }
    extend(all, finished);
  }
  return splat(all, state[0].lanes());
}

Values Signature::uncast_write(const Values& results, const Values& extras) const {
  Values widened;
  for (std::size_t i = 0; i < results.size(); ++i)
    widened.push_back(kinds_[i] == Result::Index ? cast_index(i64, results[i]) : results[i]);
  if (!definition_.write) return widened;
  const Values written = definition_.write(widened, extras);
  if (written.size() != traits().results.size()) {
    blame(written, fmt::format("the fused write gives {} values, and was declared with {} outputs",
                               written.size(), traits().results.size()));
  }
  return splat(written, results[0].lanes());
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
    Values words = each(state, to_word);
    if (!definition_.takes_states()) words.push_back(splat(to_word(count), state[0].lanes()));
    return words;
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
  for (const Member& member : members_) extend(state, member.instruction->begin({form, member.types}));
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
    const State after = members_[i].instruction->step(part(state, next.size(), before.size()), own);
    check_types("step", after, "begin", before);
    extend(next, after);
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
    extend(ended, member.instruction->end(part(state, first, size), shape));
    first += size;
  }
  return splat(ended, form.lanes);
}

}  // namespace cubefold
