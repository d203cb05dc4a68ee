// A GPU behind either vendor's API. Internal.
#pragma once

#include <cubefold/runtime/device.h>
#include <cubefold/runtime/gpu_api.h>
#include <cubefold/runtime/mutex.h>

#include <map>

namespace cubefold::gpu {

/// A handle that one of the API's calls frees.
using Owned = std::unique_ptr<void, Call<Handle>>;

/// Makes a context current, and puts the caller's back. If it fails, so does the next call, which reports it.
class InContext {
 public:
  InContext(const Api& api, Handle context) noexcept : api_(api), ours_(context) {
    api_.get_context(&callers_);
    if (callers_ != ours_) api_.set_context(ours_);
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    // A thread that had none keeps ours, as it would after any call of the CUDA runtime.
    if (callers_ != ours_ && callers_ != nullptr) api_.set_context(callers_);
  }

 private:
  const Api& api_;
  Handle ours_;
  Handle callers_ = nullptr;
};

/// The same, for calls that allocate, free, load or wait. While any thread captures a graph in the default
/// mode, such a call fails and spoils that graph, unless its own thread says that the graph does not need it.
class BesideCaptures {
 public:
  BesideCaptures(const Api& api, Handle context) noexcept : in_(api, context), api_(api) {
    api_.swap_capture_mode(&mode_);
  }
  BesideCaptures(const BesideCaptures&) = delete;
  BesideCaptures& operator=(const BesideCaptures&) = delete;
  ~BesideCaptures() { api_.swap_capture_mode(&mode_); }

 private:
  InContext in_;
  const Api& api_;
  int mode_ = capture_mode_relaxed;
};

/// All of a device but make_binary.
class GpuDevice : public Device {
 public:
  /// `has_pools` says whether the GPU can allocate in a stream's order, which some virtual ones cannot.
  GpuDevice(DeviceInfo info, const Host& host, const Api& api, Handle context, bool has_pools = true)
      : Device(std::move(info), host), api_(api), context_(context), has_pools_(has_pools) {}

  void* allocate(std::size_t bytes) override;
  void release(void* data) noexcept override;
  std::shared_ptr<void> allocate_mapped(std::size_t bytes) override;

  void upload(void* to, const void* from, std::size_t bytes, Stream stream) override;
  void download(void* to, const void* from, std::size_t bytes, Stream stream) override;
  void fill(void* data, std::uint8_t byte, std::size_t bytes, Stream stream) override;

  Stream create_stream() override;
  void destroy_stream(Stream stream) noexcept override;
  void wait(Stream stream) override;
  bool is_capturing(Stream stream) override;
  std::uint64_t stream_id(Stream stream) override;

  std::vector<double> time(std::size_t count, const Step& before, const Step& work, Stream stream) override;

 protected:
  BesideCaptures enter() const noexcept { return {api_, context_}; }

 private:
  class GpuProgram;

  void* allocate_in_order(Stream stream, std::size_t bytes) override;
  void release_in_order(Stream stream, void* data) noexcept override;
  std::shared_ptr<const Program> make_program(const Kernel& kernel, const std::string& binary) override;

  template <class Function, class... Args>
  Result attempt(Function function, Args... args) const noexcept {
    const BesideCaptures in = enter();
    return function(args...);
  }
  template <class Function, class... Args>
  void call(const char* doing, Function function, Args... args) const {
    api_.check(attempt(function, args...), doing);
  }

  const Api& api_;
  Handle context_;
  bool has_pools_;

  Mutex mutex_;
  /// The programs that a graph may launch, which are never unloaded, by their binaries.
  std::multimap<std::string_view, std::shared_ptr<const Program>> kept_;
};

}  // namespace cubefold::gpu
