#include <cubefold/codegen/compile.h>
#include <cubefold/runtime/gpu_device.h>

#include <array>
#include <atomic>
#include <bit>

namespace cubefold::gpu {

class GpuDevice::GpuProgram final : public Program, public std::enable_shared_from_this<GpuProgram> {
 public:
  GpuProgram(GpuDevice& device, const Kernel& kernel, std::string binary)
      : Program(kernel, most_cubes(kernel, device.info().target)),
        device_(device),
        api_(device.api_),
        context_(device.context_),
        cube_dim_(kernel.cube_dim),
        binary_(std::move(binary)) {
    const BesideCaptures in(api_, context_);
    Handle module = nullptr;
    api_.check(api_.load_module(&module, binary_.data()), "loading a kernel");
    Owned loaded(module, api_.unload_module);
    api_.check(api_.find_function(&function_, module, symbol_name(kernel).c_str()), "finding a kernel");
    module_ = loaded.release();
  }

  GpuProgram(const GpuProgram&) = delete;
  GpuProgram& operator=(const GpuProgram&) = delete;
  ~GpuProgram() override {
    const BesideCaptures in(api_, context_);
    api_.unload_module(module_);
  }

 private:
  /// More spares memory, where kernels are run for a while and then never again. Fewer spares the host's
  /// time.
  static constexpr int watched_launches = 256;

  /// An AMD GPU is told the size of a launch in units, in 32 bits.
  static std::uint32_t most_cubes(const Kernel& kernel, const Target& target) {
    return target.backend == Backend::Amdgpu ? std::min(max_cubes, UINT32_MAX / kernel.cube_dim) : max_cubes;
  }

  void enqueue(std::uint32_t cubes, std::span<const Argument> arguments, Stream stream) const override {
    static_assert(std::endian::native == std::endian::little, "a narrow scalar is the start of its bits");
    std::array<const void*, max_parameters> parameters;
    for (std::size_t i = 0; i < arguments.size(); ++i) parameters[i] = &arguments[i].bits;
    if (stream.handle != nullptr && !is_kept_) keep_for_graphs(stream);
    const InContext in(api_, context_);
    api_.check(api_.launch(function_, cubes, 1, 1, cube_dim_, 1, 1, 0, stream.handle,
                           const_cast<void**>(parameters.data()), nullptr),
               "launching a kernel");
  }

  /// A graph does not keep its kernels loaded. Asking at every launch whether one is being captured would
  /// slow them all, so a program that is launched often is kept without asking.
  void keep_for_graphs(Stream stream) const {
    if (++launches_ <= watched_launches && !device_.is_capturing(stream)) return;
    const std::scoped_lock lock(device_.mutex_);
    if (!is_kept_) device_.kept_.emplace(binary_, shared_from_this());
    is_kept_ = true;
  }

  GpuDevice& device_;  // which may be gone by the destructor's time
  const Api& api_;
  Handle context_;
  unsigned cube_dim_;
  std::string binary_;  // HIP keeps no copy of its own
  Handle module_ = nullptr;
  Handle function_ = nullptr;
  mutable std::atomic<int> launches_{0};  // on streams that can be captured, until it is kept
  mutable std::atomic<bool> is_kept_{false};
};

void* GpuDevice::allocate(std::size_t bytes) {
  Address data = nullptr;
  if (bytes > 0) call("allocating memory", api_.allocate, &data, bytes);
  return data;
}

void GpuDevice::release(void* data) noexcept { attempt(api_.release, data); }

/// It is never freed, since a graph may write to it for as long as the process lasts.
std::shared_ptr<void> GpuDevice::allocate_mapped(std::size_t bytes) {
  void* data = nullptr;
  call("allocating mapped memory", api_.allocate_mapped, &data, bytes, api_.mapped_memory_flags);
  return {data, [](void* /*kept*/) {}};
}

void* GpuDevice::allocate_in_order(Stream stream, std::size_t bytes) {
  if (!has_pools_) {
    if (is_capturing(stream))
      unsupported("{} cannot allocate inside a graph capture: give the call a workspace", info().name);
    return allocate(bytes);
  }
  Address data = nullptr;
  call("allocating a workspace", api_.allocate_on, &data, bytes, stream.handle);
  return data;
}

void GpuDevice::release_in_order(Stream stream, void* data) noexcept {
  if (has_pools_) {
    attempt(api_.release_on, data, stream.handle);
  } else {
    attempt(api_.synchronize, stream.handle);
    release(data);
  }
}

void GpuDevice::upload(void* to, const void* from, std::size_t bytes, Stream stream) {
  if (bytes > 0) call("copying to the GPU", api_.upload, to, from, bytes, stream.handle);
  wait(stream);
}

void GpuDevice::download(void* to, const void* from, std::size_t bytes, Stream stream) {
  if (bytes > 0) call("copying from the GPU", api_.download, to, from, bytes, stream.handle);
  wait(stream);
}

void GpuDevice::fill(void* data, std::uint8_t byte, std::size_t bytes, Stream stream) {
  if (bytes > 0) call("filling memory", api_.fill, data, byte, bytes, stream.handle);
}

Stream GpuDevice::create_stream() {
  Stream stream;
  call("making a stream", api_.create_stream, &stream.handle, stream_non_blocking);
  return stream;
}

void GpuDevice::destroy_stream(Stream stream) noexcept { attempt(api_.destroy_stream, stream.handle); }

void GpuDevice::wait(Stream stream) { call("waiting for a stream", api_.synchronize, stream.handle); }

bool GpuDevice::is_capturing(Stream stream) {
  if (stream.handle == nullptr) return false;  // the default stream cannot be captured
  int status = capture_status_none;
  const InContext in(api_, context_);
  api_.check(api_.capture_status(stream.handle, &status), "asking about a stream");
  return status != capture_status_none;
}

std::uint64_t GpuDevice::stream_id(Stream stream) {
  if (stream.handle == nullptr) return UINT64_MAX;  // a context has one default stream, for good
  unsigned long long id = 0;
  const InContext in(api_, context_);
  api_.check(api_.stream_id(stream.handle, &id), "asking about a stream");
  return id;
}

std::vector<double> GpuDevice::time(std::size_t count, const Step& before, const Step& work, Stream stream) {
  const BesideCaptures in = enter();
  std::vector<Owned> marks;
  for (std::size_t i = 0; i < 2 * count; ++i) {
    Handle event = nullptr;
    api_.check(api_.create_event(&event, 0), "making a timer");
    marks.emplace_back(event, api_.destroy_event);
  }
  for (std::size_t i = 0; i < count; ++i) {
    before(i);
    api_.check(api_.record_event(marks[2 * i].get(), stream.handle), "starting a timer");
    work(i);
    api_.check(api_.record_event(marks[2 * i + 1].get(), stream.handle), "stopping a timer");
  }
  wait(stream);
  std::vector<double> microseconds;
  for (std::size_t i = 0; i < count; ++i) {
    float milliseconds = 0;
    api_.check(api_.elapsed_time(&milliseconds, marks[2 * i].get(), marks[2 * i + 1].get()),
               "reading a timer");
    microseconds.push_back(1000.0 * milliseconds);
  }
  return microseconds;
}

std::shared_ptr<const Program> GpuDevice::make_program(const Kernel& kernel, const std::string& binary) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = kept_.find(binary); found != kept_.end()) return found->second;
  }
  return std::make_shared<GpuProgram>(*this, kernel, binary);
}

}  // namespace cubefold::gpu
