// Scans: a result for each prefix of an axis.
//
//   reduce(device, ops::sum(), x, running_sums, {.axes = Axes{1}, .scan = Scan{}});
#pragma once

namespace cubefold {

/// With this among the options, the outputs have the inputs' shape. Along the one axis (by default the
/// first), output i is the result of elements 0 to i. Top-k's k entries are a further axis after it. With
/// Segments of a size or with offsets, each segment starts afresh. An output may be the very memory of an
/// input.
struct Scan {
  /// It starts at the far end, so output i is the result of elements i to the last. An ordered instruction
  /// then meets the last element first.
  bool reverse = false;
  /// Output i leaves element i out, and the first is the result of an empty segment.
  bool exclusive = false;
};

}  // namespace cubefold
