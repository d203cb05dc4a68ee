// A kernel that only reads and writes memory. Its time is the limit of a function with full-size outputs.
#pragma once

#include <cubefold/runtime/streaming.h>

#include <cstddef>
#include <memory>

namespace cubefold::bench {

class StreamingCopy {
 public:
  /// Compiles a kernel that reads so many lines for each that it writes.
  StreamingCopy(Device& device, const StreamingShape& shape, int sources);

  /// Queues one launch. It cuts the bytes into equal parts of whole lines, one for each source and one more,
  /// and sets the last part to the XOR of the others. `data` is aligned as allocations are.
  void run(void* data, std::size_t bytes) const;

 private:
  Device* device_;
  StreamingShape shape_;
  int sources_;
  std::shared_ptr<const Program> program_;
};

}  // namespace cubefold::bench
