#include <cubefold/reduce/routines/segments/bounds_check.h>

namespace cubefold::segmented {

BoundsCheck::BoundsCheck(const Blueprint& blueprint, const Arguments& args)
    : b_(blueprint), bounds_(blueprint.bounds, args), has_seen_(constant(boolean, false)) {}

void BoundsCheck::see(const Values& bounds) const {
  if (b_.bounds.errors) has_seen_.set(has_seen_.get() || bounds_.are_bad(bounds));
}

void BoundsCheck::report(const Value& first, const Value& end) const {
  if (!b_.bounds.errors) return;
  if_(ballot(has_seen_.get()) != 0 && unit_pos() % b_.plane == 0, [&] {
    for_range(first, end, 1, [&](const Value& segment) {
      const Values bounds = bounds_.of(segment);
      bounds_.report(segment, bounds);
      break_if(bounds_.are_bad(bounds));
    });
  });
}

}  // namespace cubefold::segmented
