// An instruction at given types, with the functions that make and join its states traced to IR. Internal.
#pragma once

#include <cubefold/ir/function.h>
#include <cubefold/reduce/instruction.h>

namespace cubefold {

/// A Tile whose lines each have the elements of several inputs.
struct InputTile {
  std::vector<Values> lines;
  Values indices, valid;
};

/// Its functions take scalars or lines. A value that depends on no line stays a scalar.
class Fold {
 public:
  /// Throws Invalid if the functions' states differ.
  Fold(const Instruction& instruction, const Types& types);

  std::vector<Type> state() const { return identity_.result_types(); }
  bool uses_index() const { return lift_.uses(inputs_); }
  /// Whether `combine` does arithmetic on floats, which may turn a NaN into any other.
  bool computes_floats() const;
  /// Whether some of that arithmetic rounds.
  bool rounds() const;
  /// Whether it adds the states value by value, and some are floats.
  bool only_adds() const;

  State identity() const { return identity_({}); }
  /// The elements may be of any types.
  State lift(const Values& elements, const Value& index) const;
  State combine(const State& a, const State& b) const;
  State append(const State& a, const State& b) const;

  // The instruction's tile hook. One of several inputs has none, and gets plain steps.
  State begin(const TileForm& form) const;
  State step(const State& state, const TileForm& form, const InputTile& tile) const;
  State end(const State& state, const TileForm& form) const;
  /// Takes a tile in by lift and combine.
  State plain_step(const State& state, const InputTile& tile, int lanes) const;

 private:
  Function traced(std::string_view name, const std::vector<Type>& parameters,
                  const std::function<State(const Values&)>& body) const;
  Function traced_lift() const;
  Function traced_join(std::string_view name, State (Instruction::*join)(State, State) const) const;

  const Instruction* instruction_;
  Types types_;
  std::size_t inputs_;
  Function identity_, lift_, combine_, append_;
};

/// Joins a state and those of a tile's lines, by any two functions that work as lift and combine do.
template <class Lift, class Combine>
State lift_and_combine(const State& state, const InputTile& tile, const State& identity, Lift lift,
                       Combine combine) {
  std::vector<State> lifted;
  for (std::size_t i = 0; i < tile.lines.size(); ++i)
    lifted.push_back(select(tile.valid[i], lift(tile.lines[i], tile.indices[i]), identity));
  return combine(state, tree(lifted, combine));
}

}  // namespace cubefold
