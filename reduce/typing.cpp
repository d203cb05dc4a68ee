// Makes a signature: settles the types, and traces every function once to check and to fingerprint it.
#include <cubefold/ir/fail.h>
#include <cubefold/ir/text.h>
#include <cubefold/reduce/mistakes.h>
#include <cubefold/reduce/signature.h>
#include <cubefold/runtime/lru.h>

#include <algorithm>
#include <atomic>

namespace cubefold {
namespace {

std::vector<Type> types_of(const Values& values) {
  std::vector<Type> types;
  for (const Value& value : values) types.push_back(value.type());
  return types;
}

Values scalars(std::span<const Type> types) {
  Values values;
  for (const Type type : types) values.push_back(scalar("input", type));
  return values;
}

std::uint64_t next_id() {
  static std::atomic<std::uint64_t> count{0};
  return ++count;
}

Type accumulation_type(const Instruction& instruction, Type input, Type output, std::optional<Type> wanted) {
  const Type usual = instruction.accumulation_type(input, output);
  if (!wanted || wanted == usual) return usual;
  if (instruction.traits().keeps_input_type) {
    invalid("it works in the input's type {}, and cannot accumulate in {}", input, *wanted);
  }
  if (wanted->lanes != 1 || wanted->is_bool() || (input.is_float() && !wanted->is_float())) {
    invalid("{} cannot accumulate in {}: use {}", input, *wanted, usual);
  }
  return *wanted;
}

/// The same values, as only a launch could tell them.
Values unknown(const Values& values) { return StateVariable(values).get(); }

/// Keeps values alive in a trace.
void use(const Values& values) { const StateVariable kept(values); }

}  // namespace

Signature::Signature(Definition definition, const Typing& typing)
    : definition_(std::move(definition)), typing_(typing), id_(next_id()) {
  const std::span<const Type> inputs = typing.inputs;
  const std::int64_t k = traits().k.value_or(1);
  const Kernel traced = trace_probe([&] {
    const Value index = scalar("index", typing.index);
    const Value count = scalar("count", typing.index);
    const Values elements =
        scalars(definition_.takes_states() ? definition_.states_of : inputs.first(definition_.reads));
    const Values extras = scalars(inputs.subspan(definition_.reduced_inputs()));
    choose_types(typing, elements);

    Values first_entries;
    if (k >= 1 && k <= max_state_k) {
      measure_state();
      const Values all = results(probe(elements, index), count);
      use(all);
      for (std::size_t i = 0; i < all.size(); i += k) first_entries.push_back(all[i]);
    } else {  // top-k's results are elements and their indices
      for (const Result kind : kinds_)
        first_entries.push_back(kind == Result::Index ? index : read(elements));
    }
    if (definition_.gives_states) {
      outputs_ = {i64};
      return;
    }
    const Values written = uncast_write(first_entries, extras);
    use(written);
    if (definition_.write) outputs_ = types_of(written);
    for (std::size_t i = 0; i < outputs_.size(); ++i) outputs_[i] = typing.outputs[i].value_or(outputs_[i]);
  });
  if (has_state()) measure_effort();
  // The hooks are probed with indices of their own, so only lift can have used the first parameter.
  const auto uses_first = [](const Node& node) { return std::ranges::count(node.operands, 0) > 0; };
  uses_index_ =
      !definition_.takes_states() && (traits().ranks || std::ranges::any_of(traced.nodes, uses_first));
  carries_index_ = uses_index_ && only_carries_index();
  fingerprint_ =
      hash(fmt::format("{}{} {} {} {}", to_text(traced), fmt::join(outputs_, " "), definition_.gives_states,
                       definition_.takes_states(), traits().ranks ? static_cast<int>(*traits().ranks) : -1));
}

std::shared_ptr<const Signature> with_reads_of(const Signature& signature, const Operation& other) {
  const Definition& source = signature.definition();
  Typing typing{signature.typing().inputs, {}, {{}}, signature.types().index};
  typing.inputs.resize(source.reads);
  if (!source.members[0].read) return signature_of(other, typing);
  static Lru<std::pair<std::uint64_t, std::string>, Operation> fused(256);
  return signature_of(fused.get({signature.id(), other.name()},
                                [&] { return fuse_read(other, source.reads, source.members[0].read); }),
                      typing);
}

void Signature::choose_types(const Typing& typing, const Values& elements) {
  const bool results_are_outputs = !definition_.write && !definition_.gives_states;
  for (std::size_t i = 0; i < definition_.members.size(); ++i) {
    const Instruction& instruction = *definition_.members[i].instruction;
    const Type input = read(elements, i).type();
    std::optional<Type> wanted;
    for (const Result kind : instruction.traits().results) {
      if (kind == Result::Value && results_are_outputs && !wanted) wanted = typing.outputs[kinds_.size()];
      kinds_.push_back(kind);
      outputs_.push_back(kind == Result::Index ? i64 : instruction.output_type(input));
    }
    // States were made with no output in view.
    const Type usual = instruction.output_type(input);
    const Type output = definition_.takes_states() ? usual : wanted.value_or(usual);
    const Types types{input, accumulation_type(instruction, input, output, typing.accumulation), output,
                      typing.index};
    const Type due = accumulation_type(instruction, input, wanted.value_or(usual), typing.accumulation);
    if (types.accumulation.is_float() && !due.is_float()) {
      invalid(
          "the states were rounded to {}, and this output type needs them exact: accumulate every step in "
          "{}, "
          "or take {} results",
          types.accumulation, due, usual);
    }
    members_.push_back({&instruction.for_types(types), types});
  }
}

void Signature::measure_state() {
  std::size_t first = 0;
  for (Member& member : members_) {
    member.first = first;
    member.size = member.instruction->identity(member.types).size();
    if (member.size == 0) invalid("identity gives an empty state");
    first += member.size;
  }
  state_ = types_of(identity(1));
}

void Signature::measure_effort() {
  std::vector<Type> elements = typing_.inputs;
  elements.resize(definition_.reduced_inputs());
  const auto nodes_of = [](const std::function<Values()>& work) {
    const auto computes = [](const Node& node) {
      const Form form = info(node.op).form;
      return form == Form::Lanewise || form == Form::Comparison || form == Form::Select || form == Form::Cast;
    };
    return static_cast<double>(
        std::ranges::count_if(trace("effort", CubeDim{1}, [&] { use(work()); }).nodes, computes));
  };
  const auto one_tile = [&](int size) {
    const TileForm form{.lanes = 1, .size = size};
    InputTile tile{{}, Values(size, scalar("index", typing_.index)), Values(size, constant(boolean, true))};
    Values line;
    for (const Type type : definition_.takes_states() ? std::vector(words(), i64) : elements)
      line.push_back(constant(type, 0));
    for (int i = 0; i < size; ++i) tile.lines.push_back(unknown(line));
    return step(unknown(begin(form, true)), form, tile, true);
  };
  const double two = nodes_of([&] { return one_tile(2); });
  effort_.element = (nodes_of([&] { return one_tile(4); }) - two) / 2;
  effort_.tile = std::max(0.0, two - 2 * effort_.element);
  effort_.combine = nodes_of([&] { return combine(unknown(identity(1)), unknown(identity(1))); });
  effort_.finish = nodes_of([&] { return results(unknown(identity(1)), scalar("count", typing_.index)); });
}

/// Runs each function on states that only a launch could tell, so that nothing of it is folded away.
State Signature::probe(const Values& elements, const Value& index) const {
  const State nothing = identity(1);
  const State one = definition_.takes_states() ? nothing : lift(elements, index);
  check_types("lift", one, "identity", nothing);
  const State both = combine(unknown(nothing), unknown(one));
  check_types("combine", both, "identity", nothing);
  const State appended = append(unknown(one), unknown(both));
  check_types("append", appended, "identity", nothing);
  use(appended);
  if (!uses_hooks(true)) return unknown(both);

  const TileForm form{.lanes = 1, .size = 2};
  const InputTile tile{{elements, unknown(elements)},
                       unknown({highest(index.type()), highest(index.type())}),
                       {constant(boolean, true), unknown({constant(boolean, true)})[0]}};
  const State hooked = end(unknown(step(unknown(begin(form, true)), form, tile, true)), form, true);
  check_types("end", hooked, "identity", nothing);
  use(hooked);
  return unknown(both);
}

}  // namespace cubefold
