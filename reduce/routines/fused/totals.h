// The dense reductions that follow a fused function's kernel, and finish its outputs across rows. Internal.
#pragma once

#include <cubefold/reduce/planning/schedule.h>
#include <cubefold/reduce/routines/fused/plan.h>

#include <map>

namespace cubefold::fused {

/// What the kernel has left in the workspace.
struct Leftovers {
  /// Formula::Ending::saved, for each row in the order of the layout. The innermost dimension is padded to a
  /// multiple of `lanes`.
  std::vector<Binding> saved;
  int lanes = 1;
  /// The partial sums that cubes made, by output. Each is dense in these dimensions, innermost first, and
  /// padded as the saved values are.
  std::map<std::size_t, Binding> partials = {};
  std::vector<Dim> dims = {};
};

void add_totals(Schedule& schedule, const Context& context, const Leftovers& leftovers);

}  // namespace cubefold::fused
