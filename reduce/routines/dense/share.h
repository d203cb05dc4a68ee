// One unit's share of a dense reduction: where its outputs are, reading its input, and writing results.
// Internal.
#pragma once

#include <cubefold/reduce/blocks/walk.h>
#include <cubefold/reduce/routines/dense/kernel.h>

namespace cubefold::dense {

struct Share {
  Values offsets;             ///< Of the team's outputs in each operand, and then the first index.
  Value outputs_inside = {};  ///< How many of those outputs exist, or empty if all do.
  Value member = {};
  Value part = {};         ///< Empty unless the extent is split.
  Value count = {};        ///< The elements of a segment, or empty for the blueprint's own.
  Value first_index = {};  ///< As for Signature::finish.
};

/// The offsets of the team that has this line of outputs.
Share locate_outputs(const Blueprint& blueprint, const Arguments& args, const Value& line);

/// Gives a state with a lane for each of the team's outputs.
State gather_input(const Signature& signature, const Blueprint& blueprint, const Arguments& args,
                   const Share& share);

/// The same before the lanes of a parallel line are combined.
State gather_lanes(const Signature& signature, const Blueprint& blueprint, const Arguments& args,
                   const Share& share);

/// One tile that a unit reads alone, whose loads have started. States are worked out where they are asked
/// for.
struct LoadedTile {
  const Signature* signature;
  TileForm form;
  InputTile tile;
  bool uses_hook;
  int lanes;  ///< One for each of the unit's outputs.

  State state() const;
  /// For each element, or each short row that lines take whole.
  std::vector<State> each_state() const;
};
/// With no loop and no edges. The first line exists.
LoadedTile load_tile(const Signature& signature, const Blueprint& blueprint, const Arguments& args,
                     const Share& share, const TileLines& lines);

/// The state has the lanes of one share after another. Finishing them together costs a CPU no more than one.
/// Only those for which `exists` holds are written, or all if it is empty.
void write_results(const Signature& signature, const Blueprint& blueprint, const Arguments& args,
                   std::span<const Share> shares, const State& state, const Values& exists = {});

void add_to_output(const Signature& signature, const Blueprint& blueprint, const Arguments& args,
                   const Share& share, const State& state);

}  // namespace cubefold::dense
