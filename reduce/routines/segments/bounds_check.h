// Finds bad offsets, begins and ends among those that a worker loads anyway, and reports one as a deferred
// error. Internal.
#pragma once

#include <cubefold/reduce/routines/segments/merge_path.h>

namespace cubefold::segmented {

class BoundsCheck {
 public:
  BoundsCheck(const Blueprint& blueprint, const Arguments& args);

  /// Notes whether one segment's bounds are bad, with no branch.
  void see(const Values& bounds) const;
  /// If some unit has seen any, goes through those segments again to name one. The whole plane calls it.
  void report(const Value& first, const Value& end) const;

 private:
  const Blueprint& b_;
  Bounds bounds_;
  Variable has_seen_;
};

}  // namespace cubefold::segmented
