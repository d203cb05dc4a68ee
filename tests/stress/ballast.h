#pragma once

#include "support/devices.h"

#include <vector>

namespace cubefold::test {

/// Whether the test device has memory apart from the host's.
inline bool is_real_gpu() {
  const Backend backend = device().info().target.backend;
  return backend == Backend::Ptx || backend == Backend::Amdgpu;
}

/// Holds all of a real GPU's free memory.
class Ballast {
 public:
  Ballast() {
    for (std::size_t size = std::size_t{16} << 30; size >= (64 << 10);) {
      try {
        bytes_ += pieces_.emplace_back(device(), size).bytes();
      } catch (const Error& error) {
        if (error.code() != ErrorCode::OutOfMemory) throw;
        size /= 2;
      }
    }
  }

  std::size_t bytes() const { return bytes_; }

 private:
  std::vector<Memory> pieces_;
  std::size_t bytes_ = 0;
};

}  // namespace cubefold::test
