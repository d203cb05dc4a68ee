#include <cubefold/reduce/problem/problem.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace cubefold {
namespace {

struct Step {
  std::int64_t bytes;
  std::int64_t extent;
};

/// A tensor as a lowest address and positive steps from it, least first.
struct Footprint {
  Footprint(const void* data, const TensorSpec& spec)
      : start(reinterpret_cast<std::intptr_t>(data) + span_of(spec).begin * spec.type.bytes()),
        element(spec.type.bytes()) {
    const Extents strides = strides_of(spec);
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      if (spec.shape[axis] > 1) steps.push_back({std::abs(strides[axis]) * element, spec.shape[axis]});
    }
    std::ranges::sort(steps, {}, &Step::bytes);
  }

  /// The bytes from `start` that it covers, leaving out steps that are multiples of `period` (none, for 0).
  std::int64_t reach(std::int64_t period) const {
    std::int64_t bytes = element;
    for (const Step& step : steps) {
      if (period == 0 || step.bytes % period != 0) bytes += step.bytes * (step.extent - 1);
    }
    return bytes;
  }

  std::int64_t start;
  std::int64_t element;
  std::vector<Step> steps;
};

}  // namespace

bool overlaps_itself(const TensorSpec& spec) {
  if (spec.strides.empty() || element_count(spec.shape) == 0) return false;
  const Footprint footprint(nullptr, spec);
  std::int64_t covered = footprint.element;
  for (const Step& step : footprint.steps) {
    if (step.bytes < covered) return true;
    covered += step.bytes * (step.extent - 1);
  }
  return false;
}

bool overlap(const Tensor& a, const Tensor& b) {
  if (element_count(a.spec.shape) == 0 || element_count(b.spec.shape) == 0) return false;
  Footprint low(a.data, a.spec);
  Footprint high(b.data, b.spec);
  if (low.start > high.start) std::swap(low, high);
  if (high.start >= low.start + low.reach(0)) return false;
  // Columns of one matrix lie apart modulo its row stride.
  const auto separates = [&](const Step& step) {
    if (step.bytes == 0) return false;
    const std::int64_t gap = (high.start - low.start) % step.bytes;
    return gap >= low.reach(step.bytes) && gap + high.reach(step.bytes) <= step.bytes;
  };
  return std::ranges::none_of(low.steps, separates) && std::ranges::none_of(high.steps, separates);
}

}  // namespace cubefold
