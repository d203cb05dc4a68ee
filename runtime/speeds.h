// How fast a device reads, launches and computes, measured by kernels that do nothing else. Internal.
#pragma once

#include <cubefold/runtime/device.h>

namespace cubefold {

struct Speeds {
  double read_microseconds = 0;    ///< Of the fastest kernel that reads the given bytes, with empty caches.
  double launch_microseconds = 0;  ///< Of one that reads next to nothing.
  double operations_per_microsecond = 0;  ///< Multiplications of f32, counting each lane.
};

/// Uses the default stream, and waits for it.
Speeds measure_speeds(Device& device, std::size_t bytes);

}  // namespace cubefold
