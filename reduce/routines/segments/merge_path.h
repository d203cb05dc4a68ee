// Where segments lie, in the input and on the path. Whatever the offsets hold, what this gives lies inside
// the input, and no two workers get the same segment but at their ends. Internal.
#pragma once

#include <cubefold/reduce/routines/segments/kernels.h>

#include <array>

namespace cubefold::segmented {

struct Extent {
  Value begin, end;

  Value length() const { return end - begin; }
};

class MergePath {
 public:
  MergePath(const Blueprint& blueprint, const Arguments& args)
      : b_(blueprint), args_(args), bounds_(blueprint.bounds, args) {}

  /// Of distances along the path. Overlapping segments make it longer than the input.
  Type type() const { return b_.bounds.form == Segments::Form::Bounds ? u64 : args_.address(); }
  Value stretch() const;

  Extent axis() const { return {constant(args_.address(), 0), args_[b_.io.rows.count]}; }
  Extent extent_of(const Value& segment) const { return extent_of(bounds_of(segment), axis()); }
  // The same in two steps, the first of which only loads, and cut down to what lies within some elements.
  Values bounds_of(const Value& segment) const { return bounds_.of(segment); }
  Extent extent_of(const Values& bounds, const Extent& within) const;
  /// Its length and overhead, or 0 past the last segment.
  Value weight_of(const Value& segment) const;
  Value milestone_count() const { return (args_[b_.bounds.segments] - 1) / milestone_gap + 1; }

  /// How many segments start before some distance, and where the last of them starts.
  struct Place {
    Value started, start;
  };
  /// A plane searches together, for two distances at once.
  std::array<Place, 2> find(const std::array<Value, 2>& distances) const;

 private:
  Place find_after_milestone(const Value& milestones, const Value& distance) const;

  const Blueprint& b_;
  const Arguments& args_;
  Bounds bounds_;
};

}  // namespace cubefold::segmented
