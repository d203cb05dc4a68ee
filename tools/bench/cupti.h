// The durations of kernels and memsets, from NVIDIA's profiling library. Unlike events, they leave out the
// cost of launching.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cubefold::bench {

/// One kernel, copy or memset, in nanoseconds.
struct Activity {
  std::uint64_t start;
  std::uint64_t end;
};

/// Records every kernel, copy and memset of the process while it lives. Only one may live at a time.
class Cupti {
 public:
  /// Loads libcupti.so from the path. Throws Invalid if that is not it.
  explicit Cupti(const std::string& library);
  Cupti(const Cupti&) = delete;
  Cupti& operator=(const Cupti&) = delete;
  ~Cupti();

  /// What has run since the last call, earliest first. The device must be idle.
  std::vector<Activity> take();

  struct Session;

 private:
  Session& session_;
};

}  // namespace cubefold::bench
