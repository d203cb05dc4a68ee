// AMD GPUs, through the HIP runtime.
#include <cubefold/codegen/compile.h>
#include <cubefold/runtime/amd_models.h>
#include <cubefold/runtime/backends.h>
#include <cubefold/runtime/binary_cache.h>
#include <cubefold/runtime/gpu_device.h>
#include <cubefold/runtime/hip_runtime.h>

namespace cubefold {
namespace {

using hip::runtime;

int count() {
  int gpus = 0;
  runtime().check(runtime().count_devices(&gpus), "counting GPUs");
  if (gpus == 0) unsupported("HIP finds no GPU");
  return gpus;
}

hip::Properties properties_of(int ordinal) {
  hip::Properties properties{};
  runtime().check(runtime().hipGetDevicePropertiesR0600(&properties, ordinal), "reading a GPU's properties");
  return properties;
}

Target target_of(int ordinal) {
  const std::string name = properties_of(ordinal).gcn_arch_name.data();  // "gfx942:sramecc+:xnack-"
  return parse_target(name.substr(0, name.find(':')));
}

DeviceInfo describe(int ordinal) {
  const hip::Properties gpu = properties_of(ordinal);
  const Target target = target_of(ordinal);
  const AmdModel& largest = amd_model(target);
  // Kilohertz and bits. A GPU that shares the host's memory may give 0 for either.
  const double bytes_per_ns =
      1e-6 * gpu.memory_clock_rate * largest.transfers_per_clock * gpu.memory_bus_width / 8;
  return {.name = fmt::format("hip:{}", ordinal),
          .model = gpu.name[0] != '\0' ? gpu.name.data() : target.name,
          .driver = runtime().version,
          .target = target,
          .multiprocessors = gpu.multiprocessor_count,
          .units_per_multiprocessor = gpu.max_threads_per_multiprocessor,
          .cache_bytes = std::max<std::size_t>(gpu.l2_cache_size, largest.cache_mib << 20),
          .memory_bytes = gpu.total_global_mem,
          .bytes_per_ns = bytes_per_ns > 0 ? bytes_per_ns : largest.bytes_per_ns};
}

class HipDevice final : public gpu::GpuDevice {
 public:
  HipDevice(int ordinal, const Host& host)
      : GpuDevice(describe(ordinal), host, runtime(), hip::context_of(ordinal)) {}

 private:
  std::string make_binary(const Kernel& kernel) override {
    return compile(kernel, info().target, Stage::Object, loaded_notes());
  }
};

std::unique_ptr<Device> make(int ordinal, const Host& host) {
  return std::make_unique<HipDevice>(ordinal, host);
}

}  // namespace

constinit const GpuKind hip_gpus{"hip", count, target_of, make};

}  // namespace cubefold
