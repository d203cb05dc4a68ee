// A kernel that only reads memory. Its time is the limit of any reduction of as many bytes, and running it
// over a large buffer empties the caches.
#pragma once

#include <cubefold/ir/kernel.h>
#include <cubefold/runtime/device.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace cubefold {

/// One way to launch the streaming kernel.
struct StreamingShape {
  int cube_dim = 1;
  int lines_in_flight = 1;  ///< Independent loads in each step of a unit.
  Reuse reuse = Reuse::Normal;
  /// The size of a grid whose cubes loop over the data. With 0, each cube takes one step.
  int cubes_per_multiprocessor = 0;
};

/// The shapes among which the device's fastest is found. The first leaves what it reads in the caches.
std::vector<StreamingShape> streaming_shapes(const DeviceInfo& device);

class StreamingRead {
 public:
  /// The kernel counts the units whose 32-bit words, ORed together, equal this, so no load can be dropped.
  static constexpr std::uint32_t marker = 0x8421'1248;

  /// Compiles the kernel, and waits for the stream.
  StreamingRead(Device& device, const StreamingShape& shape, Stream stream = {});

  /// Queues one launch that reads each whole line of the bytes. `data` is aligned as allocations are.
  void run(const void* data, std::size_t bytes, Stream stream = {}) const;
  /// How many units have seen the marker so far.
  std::uint32_t markers_seen(Stream stream = {}) const;

 private:
  Device* device_;
  StreamingShape shape_;
  std::shared_ptr<const Program> program_;
  std::shared_ptr<void> markers_seen_;  // a u32
};

/// Empties a device's caches by reading: writing would leave write-backs for the next kernel to pay.
class CacheEmptier {
 public:
  /// Reads several times the cache's size, but no more than `most_bytes`. Waits for the stream.
  explicit CacheEmptier(Device& device, std::size_t most_bytes = SIZE_MAX, Stream stream = {});

  /// Queues exactly one launch.
  void run(Stream stream = {}) const { read_.run(filler_.get(), bytes_, stream); }

 private:
  StreamingRead read_;
  std::size_t bytes_;
  std::shared_ptr<void> filler_;
};

/// The median microseconds of `calls` runs of `call` on the default stream, each with empty caches.
double cold_time(Device& device, const CacheEmptier& emptier, const std::function<void()>& call,
                 std::size_t calls);

}  // namespace cubefold
