// The dense reductions that follow a fused function's kernel, and finish its outputs across rows. Internal.
#pragma once

#include <cubefold/reduce/planning/schedule.h>
#include <cubefold/reduce/routines/fused/plan.h>

namespace cubefold::fused {

/// What the kernel has left in the workspace.
struct Leftovers {
  /// Formula::Ending::saved, for each row in the order of the layout. The innermost dimension is padded to a
  /// multiple of `lanes`.
  std::vector<Binding> saved;
  int lanes = 1;
  /// Where cubes summed the columns: a row of sums from each cube, for each total of elements.
  std::vector<Binding> columns = {};
  std::int64_t cubes = 0;
};

void add_totals(Schedule& schedule, const Context& context, const Leftovers& leftovers);

}  // namespace cubefold::fused
