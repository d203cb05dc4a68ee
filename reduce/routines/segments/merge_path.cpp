#include <cubefold/reduce/blocks/scan.h>
#include <cubefold/reduce/routines/segments/merge_path.h>

namespace cubefold::segmented {
namespace {

/// For each target, how many of `size` rising keys are below it. Each round, every unit of the plane tries
/// one. Even if the keys do not rise, a greater target never gives a smaller count.
Values count_below(const Value& size, const std::array<Value, 2>& targets, int plane,
                   const std::function<Value(const Value&)>& key) {
  const Type type = size.type();
  const StateVariable lows(Values(2, constant(type, 0)));
  const StateVariable highs(Values(2, size));
  loop([&] {
    const Values low = lows.get();
    const Values high = highs.get();
    break_if(low[0] == high[0] && low[1] == high[1]);
    Values next_low;
    Values next_high;
    for (std::size_t i = 0; i < 2; ++i) {
      const Value step = (high[i] - low[i]) / (plane + 1) + 1;
      const Value tried = low[i] + cast(type, unit_pos() % plane + 1) * step - 1;
      const Value passed =
          cast(type, leading_votes(tried < high[i] && key(min(tried, size - 1)) < targets.at(i), plane));
      next_low.push_back(low[i] + passed * step);
      next_high.push_back(select(passed == plane, high[i], min(high[i], next_low[i] + step - 1)));
    }
    lows.set(next_low);
    highs.set(next_high);
  });
  return lows.get();
}

}  // namespace

Value MergePath::stretch() const {
  if (b_.bounds.form != Segments::Form::Bounds) return args_[b_.stretch];
  return args_.memory(b_.milestones).load(milestone_count()) / cast(u64, args_[b_.workers]) + 1;
}

Extent MergePath::extent_of(const Values& bounds, const Extent& within) const {
  const Value begin = bounds_.clamped(bounds[0], within.begin, within.end);
  return {begin, bounds_.clamped(bounds[1], begin, within.end)};
}

Value MergePath::weight_of(const Value& segment) const {
  const Value segments = args_[b_.bounds.segments];
  return select(segment < segments, cast(type(), extent_of(min(segment, segments - 1)).length()) + overhead,
                0);
}

std::array<MergePath::Place, 2> MergePath::find(const std::array<Value, 2>& distances) const {
  if (b_.bounds.form == Segments::Form::Bounds) {
    const Values passed = count_below(milestone_count(), distances, b_.plane,
                                      [&](const Value& i) { return args_.memory(b_.milestones).load(i); });
    return {find_after_milestone(passed[0], distances[0]), find_after_milestone(passed[1], distances[1])};
  }

  const auto start_of = [&](const Value& segment) {
    return bounds_.clamped(bounds_.begin_of(segment), axis().begin, axis().end) + segment * overhead;
  };
  const Values started = count_below(args_[b_.bounds.segments], distances, b_.plane, start_of);
  return {Place{started[0], start_of(max(started[0], 1) - 1)},
          Place{started[1], start_of(max(started[1], 1) - 1)}};
}

MergePath::Place MergePath::find_after_milestone(const Value& milestones, const Value& distance) const {
  const Value milestone = max(milestones, 1) - 1;
  const Value first = milestone * milestone_gap;
  const Variable reached(args_.memory(b_.milestones).load(milestone));
  const StateVariable place({first, reached.get()});
  for_range(first, first + milestone_gap, b_.plane, [&](const Value& batch) {
    const Value weight = weight_of(batch + cast(args_.address(), unit_pos() % b_.plane));
    const Value end = reached.get() + plane_scan(weight, b_.plane);
    const Value started = cast(u32, count_ones(ballot(weight > 0 && end - weight < distance)));
    break_if(started == 0);
    place.set({batch + cast(args_.address(), started), shuffle(end - weight, started - 1)});
    reached.set(shuffle(end, b_.plane - 1));
  });
  return {place.get()[0], place.get()[1]};
}

Kernel measure_kernel(const Signature& signature, const Blueprint& b) {
  return trace("measure_segments", CubeDim{b.cube}, [&] {
    const Io io(signature, b.io);
    const MergePath path(b, io.args);
    const int planes = b.cube / b.plane;
    for_range(io.number(cube_pos()) * planes + io.number(unit_pos() / b.plane), path.milestone_count(),
              io.number(cube_count()) * planes, [&](const Value& milestone) {
                const Variable total(constant(u64, 0));
                for_range(io.number(unit_pos() % b.plane), milestone_gap, b.plane, [&](const Value& i) {
                  total.set(total.get() + path.weight_of(milestone * milestone_gap + i));
                });
                const Value length = plane_sum(total.get());
                if_(unit_pos() % b.plane == 0,
                    [&] { io.args.memory(b.milestones).store(milestone, length); });
              });
  });
}

Kernel accumulate_kernel(const Signature& signature, const Blueprint& b) {
  return trace("accumulate_segments", CubeDim{b.plane == 1 ? 1 : max_cube_dim}, [&] {
    const Io io(signature, b.io);
    const Buffer& milestones = io.args.memory(b.milestones);
    const Value count = MergePath(b, io.args).milestone_count();
    const Value share = (count - 1) / cube_dim() + 1;
    const Value first = min(io.number(unit_pos()) * share, count);
    const Value last = min(first + share, count);

    const Variable own(constant(u64, 0));
    for_range(first, last, 1, [&](const Value& i) { own.set(own.get() + milestones.load(i)); });
    const Variable reached(CubeScan(u64, b.plane).before(own.get()));
    for_range(first, last, 1, [&](const Value& i) {
      const Value length = milestones.load(i);
      milestones.store(i, reached.get());
      reached.set(reached.get() + length);
    });
    if_(unit_pos() == cube_dim() - 1, [&] { milestones.store(count, reached.get()); });
  });
}

}  // namespace cubefold::segmented
