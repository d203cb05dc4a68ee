// How a plan is chosen. Internal.
#pragma once

#include <cubefold/reduce/planning/schedule.h>

namespace cubefold {

/// Options::strategy, parsed.
struct Strategy {
  /// Throws Invalid.
  explicit Strategy(const Options& options);

  /// Whether the caller chose the plan, which may then be unable to serve.
  bool is_forced() const { return kind != Kind::Autotune && kind != Kind::Inferred; }

  enum class Kind : std::uint8_t { Autotune, Inferred, Named, OneShot, OneShotOrChained };
  Kind kind = Kind::Autotune;
  /// The named plan, or for a one-shot, its cubes alone.
  Plan plan;
  bool allow_atomics = false;
};

/// The plan that the strategy gives with no timing. For autotune that is the winner on record, or else the
/// inferred plan.
Plan choose_plan(const Problem& problem, const DeviceInfo& device, const Strategy& strategy,
                 const Misalignments& misalignments);

/// The plan, split among `cubes` cubes that add to the output atomically.
Plan one_shot(Plan plan, int cubes);

}  // namespace cubefold
