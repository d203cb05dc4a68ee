// States in shared or global memory, with an array for each of their values. Internal.
#pragma once

#include <cubefold/reduce/blocks/parameters.h>
#include <cubefold/reduce/state.h>

namespace cubefold {

struct StateArray {
  /// Declares `length` states of `lanes` lanes, or nothing if that is 0.
  static StateArray shared(const std::vector<Type>& state, int lanes, int length);
  static StateArray global(const Arguments& args, const std::vector<Slot>& slots);

  State load(const Value& place) const;
  void store(const Value& place, const State& state) const;

  // Several neighbours, in wide accesses. The place is a multiple of `spacing`.
  std::vector<State> load_run(const Value& place, int count, int spacing) const;
  void store_run(const Value& place, const std::vector<State>& states, int spacing) const;

  // For an array of scalar states: neighbours as the lanes of one. The place counts such lines.
  State load_line(const Value& place, int lanes) const;
  void store_line(const Value& place, const State& state) const;

  std::vector<Buffer> fields;
};

}  // namespace cubefold
