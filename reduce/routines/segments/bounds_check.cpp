#include <cubefold/reduce/routines/segments/bounds_check.h>

namespace cubefold::segmented {

BoundsCheck::BoundsCheck(const Blueprint& blueprint, const Arguments& args)
    : b_(blueprint), args_(args), has_seen_(constant(boolean, false)) {}

/// A negative one extends to more than any extent.
Value BoundsCheck::is_outside(const Value& bound) const {
  const Type type = bound.type().bytes() > 4 ? u64 : args_.address();
  return cast(type, bound) > cast(type, args_[b_.io.rows.count]);
}

Value BoundsCheck::are_bad(const Values& bounds) const {
  const Value outside = is_outside(bounds[0]) || is_outside(bounds[1]);
  return b_.form == Segments::Form::Offsets ? outside || bounds[1] < bounds[0] : outside;
}

void BoundsCheck::see(const Values& bounds) const {
  if (b_.errors) has_seen_.set(has_seen_.get() || are_bad(bounds));
}

void BoundsCheck::report(const Value& first, const Value& end) const {
  if (!b_.errors) return;
  const Value extent = args_[b_.io.rows.count];
  if_(ballot(has_seen_.get()) != 0 && unit_pos() % b_.plane == 0, [&] {
    for_range(first, end, 1, [&](const Value& segment) {
      const Values bounds = MergePath(b_, args_).bounds_of(segment);
      const Value next = b_.form == Segments::Form::Offsets ? segment + 1 : segment;
      if_(is_outside(bounds[0]),
          [&] { args_.report(b_.errors->begin_outside, {segment, bounds[0], extent}); });
      if_(is_outside(bounds[1]), [&] { args_.report(b_.errors->end_outside, {next, bounds[1], extent}); });
      if (b_.form == Segments::Form::Offsets)
        if_(bounds[1] < bounds[0], [&] { args_.report(b_.errors->decrease, {next, bounds[1], bounds[0]}); });
      break_if(are_bad(bounds));
    });
  });
}

}  // namespace cubefold::segmented
