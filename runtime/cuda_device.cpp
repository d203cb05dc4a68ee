// NVIDIA GPUs, through the Driver API, in the host's context or else in each device's primary one, which the
// CUDA runtime, and so every framework, uses.
#include <cubefold/codegen/compile.h>
#include <cubefold/runtime/backends.h>
#include <cubefold/runtime/binary_cache.h>
#include <cubefold/runtime/cuda_driver.h>
#include <cubefold/runtime/gpu_device.h>

#include <array>
#include <bit>

namespace cubefold {
namespace {

using cuda::driver;
using gpu::Handle;

void check(gpu::Result result, const char* doing) { driver().check(result, doing); }

/// PTX to a cubin. Unlike loading PTX as a module, this scales over threads.
std::string assemble(std::string ptx, Notes notes) {
  std::array<char, 2048> log{};
  std::vector options{cuda::jit_error_log_buffer, cuda::jit_error_log_buffer_size_bytes};
  std::vector<void*> values{log.data(), std::bit_cast<void*>(log.size() - 1)};
  if (notes == Notes::Lines) {
    options.push_back(cuda::jit_generate_line_info);
    values.push_back(std::bit_cast<void*>(std::uintptr_t{1}));
  }
  Handle state = nullptr;
  check(driver().cuLinkCreate_v2(options.size(), options.data(), values.data(), &state),
        "starting its assembler");
  const gpu::Owned owner(state, driver().cuLinkDestroy);
  void* cubin = nullptr;
  std::size_t bytes = 0;
  gpu::Result result = driver().cuLinkAddData_v2(state, cuda::jit_input_ptx, ptx.data(), ptx.size() + 1,
                                                 "kernel", 0, nullptr, nullptr);
  if (result == gpu::success) result = driver().cuLinkComplete(state, &cubin, &bytes);
  const std::string_view report = log.data();
  check(result, fmt::format("assembling PTX ({})", report.substr(0, report.find('\n'))).c_str());
  return {static_cast<const char*>(cubin), bytes};
}

int count() {
  int gpus = 0;
  check(driver().count_devices(&gpus), "counting GPUs");
  if (gpus == 0) unsupported("the NVIDIA driver finds no GPU");
  return gpus;
}

int device_at(int ordinal) {
  int device = 0;
  check(driver().cuDeviceGet(&device, ordinal), "finding a GPU");
  return device;
}

int attribute(int device, int which) {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, which, device), "reading a GPU's properties");
  return value;
}

Target target_of(int ordinal) {
  const int device = device_at(ordinal);
  return parse_target(fmt::format("sm_{}{}", attribute(device, cuda::attribute_compute_capability_major),
                                  attribute(device, cuda::attribute_compute_capability_minor)));
}

DeviceInfo describe(int ordinal) {
  const int device = device_at(ordinal);
  std::array<char, 256> model{};
  std::size_t memory_bytes = 0;
  check(driver().cuDeviceGetName(model.data(), model.size() - 1, device), "reading a GPU's name");
  check(driver().cuDeviceTotalMem_v2(&memory_bytes, device), "reading a GPU's size");
  // Kilohertz, two transfers a cycle, and bits. A GPU that shares the host's memory may give 0 for either.
  const double bytes_per_ns = 1e-6 * attribute(device, cuda::attribute_memory_clock_rate) * 2 *
                              attribute(device, cuda::attribute_global_memory_bus_width) / 8;
  return {.name = fmt::format("cuda:{}", ordinal),
          .model = model.data(),
          .driver = driver().version,
          .target = target_of(ordinal),
          .multiprocessors = attribute(device, cuda::attribute_multiprocessor_count),
          .units_per_multiprocessor = attribute(device, cuda::attribute_max_threads_per_multiprocessor),
          .cache_bytes = static_cast<std::size_t>(attribute(device, cuda::attribute_l2_cache_size)),
          .memory_bytes = memory_bytes,
          .bytes_per_ns = bytes_per_ns > 0 ? bytes_per_ns : DeviceInfo().bytes_per_ns};
}

Handle primary_context(int ordinal) {
  Handle context = nullptr;
  check(driver().cuDevicePrimaryCtxRetain(&context, device_at(ordinal)), "opening a GPU");
  return context;
}

Handle checked_context(int ordinal, Handle context) {
  // Not InContext, which leaves a thread that had no context in this one.
  check(driver().cuCtxPushCurrent_v2(context), "entering the host's context");
  int device = -1;
  const gpu::Result result = driver().cuCtxGetDevice(&device);
  Handle popped = nullptr;
  driver().cuCtxPopCurrent_v2(&popped);
  check(result, "asking about the host's context");
  if (device != device_at(ordinal)) invalid("the host's context is on another GPU than cuda:{}", ordinal);
  return context;
}

class CudaDevice final : public gpu::GpuDevice {
 public:
  using GpuDevice::GpuDevice;

  std::string binary(const Kernel& kernel, Notes notes) const {
    const gpu::BesideCaptures in = enter();
    return assemble(compile(kernel, info().target, Stage::Object, notes), notes);
  }

  Resources resources(const Kernel& kernel) const {
    const std::string cubin = binary(kernel, Notes::None);
    const gpu::BesideCaptures in = enter();
    Handle module = nullptr, function = nullptr;
    check(driver().load_module(&module, cubin.data()), "loading a kernel");
    const gpu::Owned loaded(module, driver().unload_module);
    check(driver().find_function(&function, module, symbol_name(kernel).c_str()), "finding a kernel");
    const auto property = [&](int which) {
      int value = 0;
      check(driver().cuFuncGetAttribute(&value, which, function), "reading a kernel's properties");
      return value;
    };
    int cubes = 0;
    check(driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(&cubes, function, kernel.cube_dim, 0),
          "working out a kernel's occupancy");
    return {.witness = "the driver of " + info().name,
            .registers = property(cuda::function_num_regs),
            .spilled_bytes = static_cast<std::size_t>(property(cuda::function_local_size_bytes)),
            .shared_bytes = static_cast<std::size_t>(property(cuda::function_shared_size_bytes)),
            .resident_units = cubes * kernel.cube_dim,
            .most_units = info().units_per_multiprocessor};
  }

 private:
  std::string make_binary(const Kernel& kernel) override { return binary(kernel, loaded_notes()); }
};

std::unique_ptr<Device> make(int ordinal, const Host& host) {
  DeviceInfo info = describe(ordinal);  // first, so that a GPU that is too old gets no context
  Handle context =
      host.context != nullptr ? checked_context(ordinal, host.context) : primary_context(ordinal);
  const bool has_pools = attribute(device_at(ordinal), cuda::attribute_memory_pools_supported) != 0;
  return std::make_unique<CudaDevice>(std::move(info), host, driver(), context, has_pools);
}

}  // namespace

constinit const GpuKind cuda_gpus{"cuda", count, target_of, make};

std::string cuda_binary(Device& gpu, const Kernel& kernel, Notes notes) {
  return dynamic_cast<CudaDevice&>(gpu).binary(kernel, notes);
}

Resources cuda_resources(Device& gpu, const Kernel& kernel) {
  return dynamic_cast<CudaDevice&>(gpu).resources(kernel);
}

}  // namespace cubefold
