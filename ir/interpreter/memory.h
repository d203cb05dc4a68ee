// The loads, stores and atomics of one launch, each checked. Internal to the interpreter.
#pragma once

#include <cubefold/ir/interpreter/interpreter.h>
#include <cubefold/ir/interpreter/shadow.h>
#include <cubefold/ir/interpreter/state.h>

#include <span>

namespace cubefold::interpreter {

/// Each operation runs one node for the given units, and throws Misstep at the first that goes wrong.
class CheckedMemory {
 public:
  CheckedMemory(State state, std::span<const CheckedArgument> arguments, History& history);

  void load(NodeId id, const Units& units);
  void store(NodeId id, const Units& units);
  void prefetch(NodeId id, const Units& units);
  void atomic(NodeId id, const Units& units);
  /// To be called at each cube's start and each cube barrier.
  void settle_shared() { shared_.forget(); }

 private:
  /// The memory that a declaration names.
  struct Array {
    Rows data{};
    Rows written{};  ///< Null if every byte counts as written, or if the shadow knows.
    std::size_t bytes = 0;
    Shadow* shadow = nullptr;  ///< Null where no race is possible.
  };

  Array array(NodeId id);
  /// Checks each unit's access, and calls move(unit, address, bytes) to make it.
  template <class Move>
  void access(const Node& node, const Units& units, Type moved, Touch how, Move move);

  State state_;
  History& history_;
  std::vector<Array> globals_;  // by parameter
  Shadow global_;
  Shadow shared_;
};

}  // namespace cubefold::interpreter
