// Draws the extents of random cases.
#pragma once

#include "bench/dice.h"

#include <algorithm>
#include <cmath>

namespace cubefold::bench {

struct Range {
  double least, most;
};

/// Log-uniform in the part of the range that is within `room`. A round extent is a power of two, or else a
/// multiple of 64, or of 8 if it is short. `aligned` is the percentage that are round.
inline std::int64_t draw_extent(Dice& dice, Range range, double room, int aligned) {
  const double most = std::clamp(room, 2.0, range.most);
  const double least = std::min(range.least, most);
  const double extent = least * std::pow(most / least, dice.fraction());
  if (extent < 8 || !dice.percent(aligned)) return std::llround(extent);
  if (dice.percent(40)) return std::int64_t{1} << std::lround(std::log2(extent));
  const int multiple = extent < 256 ? 8 : 64;
  return multiple * std::llround(extent / multiple);
}

/// The extent that brings a tensor with these others nearest to that many elements.
inline std::int64_t remaining_extent(double elements, const Extents& others) {
  return std::max<std::int64_t>(std::llround(elements / static_cast<double>(element_count(others))), 1);
}

}  // namespace cubefold::bench
