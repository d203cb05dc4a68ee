// A signature's functions, as routines call them.
#include <cubefold/reduce/operation/formula.h>
#include <cubefold/reduce/operation/signature.h>

#include <algorithm>
#include <limits>
#include <numeric>

namespace cubefold {
namespace {

/// Which NaN comes out of an operation on two depends on the order of its operands, which compilers choose.
Value with_usual_nan(const Value& x) {
  return x.type().is_float() ? select(is_nan(x), std::numeric_limits<double>::quiet_NaN(), x) : x;
}

}  // namespace

int Signature::state_bytes() const {
  return std::transform_reduce(state_.begin(), state_.end(), 0, std::plus(), std::mem_fn(&Type::bytes));
}

std::vector<std::string> Signature::listing() const {
  return formula_ ? formula_->listing() : graph_.listing();
}

Empty Signature::when_empty() const {
  if (formula_) return formula_->when_empty();
  Empty strictest = Empty::Finished;
  for (const Member& member : members_) {
    if (member.output && !graph_.gives_states)
      strictest = std::max(strictest, member.instruction->when_empty(member.types));
  }
  return strictest;
}

/// Stored states keep whichever NaN they met, where results all get the same one.
bool Signature::depends_on_order() const {
  if (formula_) return true;
  return !traits().ranks && std::ranges::any_of(members_, [&](const Member& member) {
    return member.fold && (graph_.gives_states ? member.fold->computes_floats() : member.fold->rounds());
  });
}

bool Signature::only_adds() const {
  return std::ranges::all_of(members_,
                             [](const Member& member) { return member.fold && member.fold->only_adds(); });
}

bool Signature::reads_index() const { return std::ranges::any_of(members_, &Member::reads_index); }

bool Signature::uses_count() const {
  return graph_.gives_states || std::ranges::any_of(members_, [](const Member& member) {
           return member.finish && member.finish->uses(member.size);
         });
}

std::span<const char* const> Signature::errors() const {
  if (formula_) return formula_->errors();
  return std::span(StoredStates::errors).first(graph_.takes_states() ? StoredStates::errors.size() : 0);
}

State Signature::summary_of(const State& state) const {
  const std::size_t own = members_.back().first + members_.back().size;
  return state.part(own, state.size() - own);
}

State Signature::identity(int lanes) const {
  State state;
  for (const Member& member : members_) state.append(member.fold->identity());
  if (graph_.takes_states()) state.append(stored_->empty_summary());
  return splat(state, lanes);
}

Values Signature::read(const Member& member, const Values& elements, const Value& index) {
  const InStage stage("lift");
  return splat(member.read(joined(elements, {index})), elements[0].lanes());
}

State Signature::lift_elements(const Values& elements, const Value& index) const {
  State state;
  for (const Member& member : members_) state.append(member.fold->lift(read(member, elements, index), index));
  return splat(state, elements[0].lanes());
}

State Signature::lift(const Values& elements, const Value& index) const {
  const InStage stage("lift");
  return graph_.takes_states() ? stored_->from_words(elements.part(0, stored_->words()))
                               : lift_elements(elements, index);
}

State Signature::lift_result(const Value& result) const {
  const Values elements = graph_.is_masked ? Values{result, constant(boolean, true)} : Values{result};
  return splat(members_[0].fold->lift(elements, constant(types_.index, 0)), result.lanes());
}

State Signature::join(Join how, const State& a, const State& b) const {
  State state;
  for (const Member& member : members_)
    state.append((*member.fold.*how)(a.part(member.first, member.size), b.part(member.first, member.size)));
  if (graph_.takes_states()) state.append(stored_->combine_summaries(summary_of(a), summary_of(b)));
  return splat(state, a[0].lanes());
}

Values Signature::fold_results(const State& state, const Value& count) const {
  const Value elements = graph_.takes_states() ? StoredStates::count(summary_of(state)) : count;
  Values all;
  for (const Member& member : members_) {
    if (!member.finish) continue;
    const Values results = (*member.finish)(joined(state.part(member.first, member.size), {elements}));
    all.append(member.fold->computes_floats() ? each(results, with_usual_nan) : results);
  }
  return splat(all, state[0].lanes());
}

Values Signature::write(const Values& results, const Values& extras) const {
  const InStage stage("finish");
  Values outputs;
  for (const Value& value : splat((*write_)(joined(results, extras)), results[0].lanes()))
    outputs.push_back(cast(outputs_[outputs.size()], value));
  return outputs;
}

Values Signature::finish(const State& state, const Extent& extent, const Values& extras) const {
  const InStage stage("finish");
  if (graph_.gives_states) {
    const State summary =
        graph_.takes_states() ? State() : stored_->summary(extent.count, extent.first_index);
    return stored_->to_words(joined(state, splat(summary, state[0].lanes())));
  }
  const Values all = fold_results(state, extent.count);
  const std::size_t k = entries();
  Values outputs(outputs_.size() * k);
  for (std::size_t entry = 0; entry < k; ++entry) {
    Values one;
    for (std::size_t i = entry; i < all.size(); i += k) {
      const bool moves = !extent.index_base.empty() && kinds_[i / k] == Result::Index;
      one.push_back(moves ? select(all[i] == highest(all[i].type()), all[i], all[i] - extent.index_base)
                          : all[i]);
    }
    const Values written = write(one, extras);
    for (std::size_t i = 0; i < written.size(); ++i) outputs[i * k + entry] = written[i];
  }
  return outputs;
}

State Signature::begin(const TileForm& form, bool wants_hooks) const {
  if (!uses_hooks(wants_hooks)) return identity(form.lanes);
  State state;
  for (const Member& member : members_) state.append(member.fold->begin(form));
  return state;
}

State Signature::step(const State& state, const TileForm& form, const InputTile& tile,
                      bool wants_hooks) const {
  if (!uses_hooks(wants_hooks)) {
    return lift_and_combine(state, tile, identity(form.lanes), std::bind_front(&Signature::lift, this),
                            std::bind_front(&Signature::combine, this));
  }
  State next;
  for (const Member& member : members_) {
    InputTile own{{}, tile.indices, tile.valid};
    for (int i = 0; i < form.size; ++i) own.lines.push_back(read(member, tile.lines[i], tile.indices[i]));
    next.append(member.fold->step(state.part(next.size(), member.fold->begin(form).size()), form, own));
  }
  return next;
}

State Signature::end(const State& state, const TileForm& form, bool wants_hooks) const {
  if (!uses_hooks(wants_hooks)) return state;
  State ended;
  std::size_t first = 0;
  for (const Member& member : members_) {
    const std::size_t size = member.fold->begin(form).size();
    ended.append(member.fold->end(state.part(first, size), form));
    first += size;
  }
  return splat(ended, form.lanes);
}

}  // namespace cubefold
