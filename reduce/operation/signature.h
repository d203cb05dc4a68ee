// An operation at given types: what planning needs to know of it, and its functions as routines call them.
// Routines see one state, whatever instructions, fused functions and unfinished states lie behind it.
// Internal.
#pragma once

#include <cubefold/reduce/operation/fold.h>
#include <cubefold/reduce/operation/graph.h>
#include <cubefold/reduce/operation/stored_states.h>

#include <span>

namespace cubefold {

/// Above this, top-k's state no longer fits a unit's registers.
inline constexpr std::int64_t max_state_k = 32;

/// The types that a request gives or asks for.
struct Typing {
  std::vector<Type> inputs;
  std::optional<Type> accumulation;
  std::vector<std::optional<Type>> outputs;
  Type index = u32;
  bool converts_elements = false;

  friend auto operator<=>(const Typing&, const Typing&) = default;
};

/// A Tile before any fused read: each line has the elements of all inputs, or the words of a state.
struct InputTile {
  std::vector<Values> lines;
  Values indices, valid;
};

/// The nodes of IR that each part of the work takes for one lane: what cost models know of an instruction.
struct Effort {
  double element = 0;  ///< In the tile hook, for each line.
  double tile = 0;     ///< And for each tile.
  double combine = 0;
  double finish = 0;
};

class Signature {
 public:
  /// Traces the functions once, and throws Invalid if they do not fit the types or one another.
  Signature(Definition definition, const Typing& typing);

  const Definition& definition() const { return definition_; }
  const std::string& name() const { return definition_.name; }
  std::string kernel_name() const { return name().substr(0, 100) + '_' + to_string(types().input); }
  const Traits& traits() const { return definition_.traits; }
  /// Those of the first instruction.
  const Types& types() const { return members_[0].types; }
  const std::vector<Type>& outputs() const { return outputs_; }
  const Typing& typing() const { return typing_; }
  Empty when_empty() const;
  /// No other signature of this process has had it.
  std::uint64_t id() const { return id_; }
  /// A hash of the IR of all its functions, the same in every process.
  const std::string& fingerprint() const { return fingerprint_; }

  /// Top-k with a large k has none, and only `read` and `write` below apply to it.
  bool has_state() const { return !state_.empty(); }
  const std::vector<Type>& state() const { return state_; }
  int state_bytes() const;
  /// Such a state is kept just once, and not for each of several lanes or loads.
  bool has_large_state() const { return state_.size() > 5; }
  const Effort& effort() const { return effort_; }
  bool uses_index() const { return uses_index_; }
  /// Indices are only compared with one another and given as results, so they may count from anywhere.
  bool carries_index() const { return carries_index_; }
  /// The values that `finish` gives for each output: k, the words of a state, or 1.
  std::int64_t entries() const;
  /// The words of a state in a tensor of states.
  std::int64_t words() const { return static_cast<std::int64_t>(stored_->words()); }

  // Every value that these give is a line of as many lanes as their arguments.
  State identity(int lanes) const;
  State lift(const Values& elements, const Value& index) const;
  State combine(const State& a, const State& b) const { return join(&Fold::combine, a, b); }
  State append(const State& a, const State& b) const { return join(&Fold::append, a, b); }
  /// Each output's entries, output by output, in the outputs' types. A `first_index`, for one that
  /// carries indices, is taken off them. For one that gives states, it is that of the chunk.
  Values finish(const State& state, const Value& count, const Values& extras,
                const Value& first_index = {}) const;

  /// For one that takes states: as StoredStates::faults.
  Value faults(const State& state) const { return stored_->faults(summary_of(state)); }

  /// The element that an instruction is given.
  Value read(const Values& elements, std::size_t member = 0) const;
  /// One entry of each output, from that of each result.
  Values write(const Values& results, const Values& extras) const;

  // The tile hooks. Where tiles are not as those need them, the plain functions stand in, for which a
  // line may be valid lane by lane.
  State begin(const TileForm& form, bool wants_hooks) const;
  State step(const State& state, const TileForm& form, const InputTile& tile, bool wants_hooks) const;
  State end(const State& state, const TileForm& form, bool wants_hooks) const;

 private:
  struct Member {
    const Instruction* instruction;
    Types types;
    Function read;  // gives the element from those of the inputs
    /// The type that its values are cast to. Empty if it has no results, and is there for the states alone.
    std::optional<Type> output;
    std::optional<Fold> fold = {};
    std::optional<Function> finish = {};
    std::size_t first = 0, size = 0;  // its values in the state
  };

  using Join = State (Fold::*)(const State&, const State&) const;
  State join(Join how, const State& a, const State& b) const;
  void choose_types(const std::vector<Type>& elements);
  void trace_folds();
  void describe_stored_states(const std::vector<Type>& elements);
  void measure_effort();
  bool only_carries_index() const;
  void probe(const Values& elements, const Value& index) const;
  State lift_elements(const Values& elements, const Value& index) const;
  State summary_of(const State& state) const;
  Values results(const State& state, const Value& count) const;
  Values uncast_write(const Values& results, const Values& extras) const;
  bool uses_hooks(bool wants_hooks) const { return wants_hooks && !definition_.takes_states(); }

  Definition definition_;
  Typing typing_;
  std::vector<Member> members_;
  std::vector<Result> kinds_;  // of the members' results
  std::vector<Type> outputs_;
  std::vector<Type> state_;
  std::optional<Function> write_;
  std::optional<StoredStates> stored_;
  std::uint64_t id_;
  std::string fingerprint_;
  Effort effort_;
  bool uses_index_ = false;
  bool carries_index_ = false;
};

/// Another operation over the elements that a signature's one instruction is given.
std::shared_ptr<const Signature> with_reads_of(const Signature& signature, const Operation& other);

/// Made once for each operation and typing.
std::shared_ptr<const Signature> signature_of(const Operation& operation, const Typing& typing);

}  // namespace cubefold
