// Times calls on a cold cache, and the limit that they are held against.
#pragma once

#include <cubefold/runtime/device.h>
#include <cubefold/runtime/streaming.h>

#include "bench/copy.h"
#include "bench/cupti.h"

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cubefold::bench {

inline constexpr std::size_t default_calls = 7;

class Timer {
 public:
  /// Times by the device's clock or, given the path of libcupti.so, by the summed durations of a call's
  /// kernels and memsets.
  Timer(Device& device, const std::optional<std::string>& cupti_library);

  /// The median microseconds of `call`, which queues the same work on the default stream each time. It is
  /// called once more first, untimed.
  double time(const std::function<void()>& call, std::size_t calls = default_calls);

  /// The time of the fastest kernel that only reads that many bytes.
  double limit(std::size_t bytes);
  /// The time of the fastest kernel that only moves as many bytes in all, and reads about the same share.
  double limit(std::size_t read, std::size_t written);

 private:
  /// Gives memory of at least that size, whose pages have all been written.
  void* streamed(std::size_t bytes);

  Device& device_;
  std::optional<Cupti> cupti_;
  CacheEmptier emptier_;
  std::vector<StreamingRead> reads_;
  std::map<int, std::vector<StreamingCopy>> copies_;  // by the number of sources
  Memory streamed_;
  std::map<std::size_t, double> limits_;
};

/// The microseconds of each call, from the activities of `calls` equal rounds, each of which begins with one
/// launch that is not counted.
std::vector<double> durations_of_calls(std::span<const Activity> activities, std::size_t calls);

}  // namespace cubefold::bench
