// Makes a signature: settles the types, and traces every function once to check and to fingerprint it.
#include <cubefold/ir/fail.h>
#include <cubefold/ir/text.h>
#include <cubefold/reduce/operation/mistakes.h>
#include <cubefold/reduce/operation/signature.h>
#include <cubefold/runtime/lru.h>

#include <algorithm>
#include <atomic>

namespace cubefold {
namespace {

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
  const std::vector<Type> elements = definition_.takes_states()
                                         ? definition_.states_of
                                         : std::vector(inputs.begin(), inputs.begin() + definition_.reads);
  const std::int64_t k = traits().k.value_or(1);
  choose_types(elements);
  if (k >= 1 && k <= max_state_k) {
    trace_folds();
    if (definition_.gives_states || definition_.takes_states()) describe_stored_states(elements);
    trace_probe([&] { state_ = identity(1).types(); });
  }

  const Kernel traced = trace_probe([&] {
    const Value index = scalar("index", typing.index);
    const Value count = scalar("count", typing.index);
    const Values x = scalars(elements);
    const Values extras = scalars(inputs.subspan(definition_.reduced_inputs()));
    Values first_entries;
    if (has_state()) {
      probe(x, index);
      const Values all = results(unknown(identity(1)), count);
      use(all);
      for (std::size_t i = 0; i < all.size(); i += k) first_entries.push_back(all[i]);
    } else {  // top-k's results are elements and their indices
      for (const Result kind : kinds_) first_entries.push_back(kind == Result::Index ? index : read(x));
    }
    if (definition_.gives_states) {
      outputs_ = {i64};
      return;
    }
    if (definition_.write) {
      const std::size_t given = first_entries.size();
      write_ =
          authors_function(joined(uncast_write(first_entries, {}), extras).types(), [&](const Values& all) {
            const Values written = definition_.write(all.part(0, given), all.part(given, all.size() - given));
            if (written.size() != traits().results.size()) {
              blame(written, fmt::format("the fused write gives {} values, and was declared with {} outputs",
                                         written.size(), traits().results.size()));
            }
            return written;
          });
      outputs_ = write_->result_types();
    }
    use(uncast_write(first_entries, extras));
    for (std::size_t i = 0; i < outputs_.size(); ++i) outputs_[i] = typing.outputs[i].value_or(outputs_[i]);
  });
  if (has_state()) measure_effort();

  const auto sees_index = [](const Member& member) { return member.fold && member.fold->uses_index(); };
  uses_index_ = !definition_.takes_states() && (traits().ranks || std::ranges::any_of(members_, sees_index));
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

void Signature::choose_types(const std::vector<Type>& elements) {
  const bool results_are_outputs = !definition_.write && !definition_.gives_states;
  const bool has_states = definition_.gives_states || definition_.takes_states();
  for (const Definition::Member& member : definition_.members) {
    const Instruction& instruction = *member.instruction;
    Function read =
        authors_function(elements, [&](const Values& x) { return member.read ? Values{member.read(x)} : x; });
    Type input = read.result_types()[0];
    std::optional<Type> wanted;
    for (const Result kind : instruction.traits().results) {
      if (kind == Result::Value && results_are_outputs && !wanted) wanted = typing_.outputs[kinds_.size()];
      kinds_.push_back(kind);
      outputs_.push_back(kind == Result::Index ? i64 : instruction.output_type(input));
    }
    const Type usual = instruction.output_type(input);
    const Type output = wanted.value_or(usual);
    if (typing_.converts_elements && !has_states) {
      input = instruction.converted_type(input, output);
      read = Function(elements, [&](const Values& x) { return Values{cast(input, read(x)[0])}; });
    }

    const auto accumulation = [&](Type type) {
      return accumulation_type(instruction, input, type, typing_.accumulation);
    };
    const auto add = [&](Type type, bool has_results) {
      const Types types{input, accumulation(type), type, typing_.index};
      members_.push_back(
          {&instruction.for_types(types), types, read, has_results ? std::optional(output) : std::nullopt});
    };
    // States are made with no output in view, so integers are counted both exactly and as floats.
    const Type other = usual.is_float() ? i64 : f64;
    const bool counts_twice = has_states && accumulation(other).is_float() != accumulation(usual).is_float();
    const bool needs_other = counts_twice && output.is_float() != usual.is_float();
    add(has_states ? usual : output, !needs_other);
    if (counts_twice) add(other, needs_other);
  }
}

void Signature::trace_folds() {
  std::size_t first = 0;
  for (Member& member : members_) {
    const Instruction& instruction = *member.instruction;
    std::vector<Type> parameters = member.fold.emplace(instruction, member.types).state();
    member.first = first;
    member.size = parameters.size();
    first += member.size;
    if (!member.output) continue;

    parameters.push_back(typing_.index);
    member.finish = authors_function(parameters, [&](const Values& x) {
      const Values finished = instruction.finish_as(*member.output, x.part(0, member.size), x.back());
      if (const std::size_t due = instruction.traits().results.size() * traits().k.value_or(1);
          finished.size() != due) {
        blame(joined(finished, member.fold->identity()),
              fmt::format(
                  "finish gives {} values where {} are due: write a finish, or list the results in traits",
                  finished.size(), due));
      }
      return finished;
    });
  }
}

/// The tag is a hash of the instructions' IR, whatever outputs they are finished into.
void Signature::describe_stored_states(const std::vector<Type>& elements) {
  std::vector<Type> types;
  bool has_indices = false;
  const Kernel traced = trace_probe([&] {
    const Value index = scalar("index", typing_.index);
    const State lifted = lift_elements(scalars(elements), index);
    use(lifted);
    types = lifted.types();
    for (const Member& member : members_) {
      const State state = unknown(member.fold->identity());
      use(member.fold->combine(state, unknown(state)));
      use(member.instruction->finish(state, index));
      const Traits traits = member.instruction->traits();
      // Top-k's values need indices only to break ties.
      has_indices = has_indices || (member.fold->uses_index() &&
                                    !(traits.ranks && traits.results == std::vector{Result::Value}));
    }
  });
  stored_.emplace(types, std::stoull(hash(traced).substr(0, 16), nullptr, 16), has_indices);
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
void Signature::probe(const Values& elements, const Value& index) const {
  const State nothing = identity(1);
  const State one = unknown(definition_.takes_states() ? nothing : lift(elements, index));
  use(combine(unknown(nothing), one));
  use(append(one, unknown(nothing)));
  if (!uses_hooks(true)) return;

  const TileForm form{.lanes = 1, .size = 2};
  const InputTile tile{{elements, unknown(elements)},
                       unknown({highest(index.type()), highest(index.type())}),
                       {constant(boolean, true), unknown({constant(boolean, true)})[0]}};
  const State hooked = end(unknown(step(unknown(begin(form, true)), form, tile, true)), form, true);
  check_types("end", hooked, "identity", nothing);
  use(hooked);
}

}  // namespace cubefold
