// Graph capture on the test device, which must be a GPU.
#pragma once

#include "support/devices.h"

#include <dlfcn.h>
#include <doctest/doctest.h>

namespace cubefold::test {

/// Calls the CUDA driver's function or HIP's, whose parameters have exactly the arguments' types.
template <class... Args>
void call_driver(const char* of_cuda, const char* of_hip, Args... args) {
  const std::string name = device().info().target.backend == Backend::Ptx ? of_cuda : of_hip;
  void* function = nullptr;
  for (const char* file : {"libcuda.so.1", "libamdhip64.so.7", "libamdhip64.so.6"}) {
    void* library = dlopen(file, RTLD_NOW | RTLD_NOLOAD);
    if (library != nullptr && function == nullptr) function = dlsym(library, name.c_str());
  }
  REQUIRE_MESSAGE(function != nullptr, name);
  REQUIRE_MESSAGE(reinterpret_cast<int (*)(Args...)>(function)(args...) == 0, name);
}

/// What `work` queues on the stream, captured.
class Graph {
 public:
  Graph(Stream stream, const std::function<void()>& work) : stream_(stream) {
    constexpr int capture_mode_global = 0;
    call_driver("cuStreamBeginCapture_v2", "hipStreamBeginCapture", stream.handle, capture_mode_global);
    work();
    call_driver("cuStreamEndCapture", "hipStreamEndCapture", stream.handle, &graph_);
    call_driver("cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags", &runnable_, graph_, 0ULL);
  }

  void replay() const { call_driver("cuGraphLaunch", "hipGraphLaunch", runnable_, stream_.handle); }
  void destroy() const {
    device().synchronize(stream_);
    call_driver("cuGraphExecDestroy", "hipGraphExecDestroy", runnable_);
    call_driver("cuGraphDestroy", "hipGraphDestroy", graph_);
  }

 private:
  Stream stream_;
  void* graph_ = nullptr;
  void* runnable_ = nullptr;
};

}  // namespace cubefold::test
