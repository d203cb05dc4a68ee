// Finds out whether an instruction only carries indices about, by following them through its IR.
#include <cubefold/reduce/operation/mistakes.h>
#include <cubefold/reduce/operation/signature.h>

#include <algorithm>

namespace cubefold {
namespace {

enum class Kind : std::uint8_t {
  Plain,
  Index,
  None,   ///< The constant of all ones, which is no index wherever they count from.
  Mixed,  ///< It depends on where they count from, in some other way.
};

Kind kind_of(const Node& node, const std::vector<Kind>& kinds, Type index) {
  if (node.op == Op::Constant && node.type == index && node.immediate == bit_mask(index)) return Kind::None;
  const auto has = [&](Kind kind, std::size_t first = 0) {
    return std::ranges::any_of(std::span(node.operands).subspan(first),
                               [&](NodeId id) { return kinds[id] == kind; });
  };
  if (has(Kind::Mixed)) return Kind::Mixed;
  if (node.op == Op::Select && !has(Kind::Plain, 1)) return has(Kind::Index) ? Kind::Index : Kind::None;
  if (!has(Kind::Index)) return Kind::Plain;
  if (has(Kind::Plain)) return Kind::Mixed;
  if (node.op == Op::Min) return Kind::Index;
  return info(node.op).form == Form::Comparison ? Kind::Plain : Kind::Mixed;
}

/// The kinds of the values that `work` gives, where the scalars that it calls "index" are indices. Device
/// control flow adds to them.
std::vector<Kind> kinds_of(Type index, const std::function<Values()>& work) {
  const Kernel kernel = trace_probe([&] { const StateVariable kept(work()); });
  std::vector<Kind> kinds;
  std::vector<Kind> given;
  for (const Node& node : kernel.nodes) {
    const bool is_index = node.op == Op::Scalar && kernel.parameters[node.immediate] == "index";
    kinds.push_back(is_index ? Kind::Index : kind_of(node, kinds, index));
    if (node.op == Op::Set) given.push_back(kinds[node.operands[1]]);
  }
  return given;
}

}  // namespace

/// The values of the state that start as no index must stay indices, and the others must never see one.
bool Signature::only_carries_index() const {
  if (!has_state() || state_.size() > 16 || graph_.gives_states) return false;
  const Type index = typing_.index;
  std::vector<bool> holds_index;
  for (const Kind kind : kinds_of(index, [&] { return identity(1); }))
    holds_index.push_back(kind == Kind::None);
  if (holds_index.size() != state_.size()) return false;
  std::vector<bool> gives_index;
  for (const Result kind : kinds_) gives_index.insert(gives_index.end(), entries(), kind == Result::Index);

  const auto any_state = [&] {
    State state;
    for (const Type type : state_)
      state.push_back(scalar(holds_index[state.size()] ? "index" : "value", type));
    return state;
  };
  const auto gives = [&](const std::vector<bool>& indices, const std::function<Values()>& work) {
    return std::ranges::equal(kinds_of(index, work), indices, [](Kind kind, bool is_index) {
      return kind == Kind::None || kind == (is_index ? Kind::Index : Kind::Plain);
    });
  };
  const auto lifted = [&] {
    Values elements;
    for (const Type type : element_types()) elements.push_back(scalar("element", type));
    return lift(elements, scalar("index", index));
  };
  const auto combined = [&] {
    const State first = any_state();
    return combine(first, any_state());
  };
  const auto finished = [&] {
    const State state = any_state();
    return fold_results(state, scalar("count", index));
  };
  return gives(holds_index, lifted) && gives(holds_index, combined) && gives(gives_index, finished);
}

}  // namespace cubefold
