#include <cubefold/runtime/amd_models.h>
#include <cubefold/runtime/device.h>

#include <fmt/format.h>

namespace cubefold {

DeviceInfo typical_device(const Target& target) {
  if (target.backend == Backend::Amdgpu) {
    const AmdModel& model = amd_model(target);
    return {.name = target.name,
            .model = fmt::format("like {}", model.name),
            .driver = "none",
            .target = target,
            .multiprocessors = model.multiprocessors,
            .units_per_multiprocessor = 2048,
            .cache_bytes = model.cache_mib << 20,
            .memory_bytes = model.memory_gib << 30,
            .bytes_per_ns = model.bytes_per_ns};
  }
  if (target.backend != Backend::Ptx) return open_device(target.name).info();
  return {.name = target.name,
          .model = "like an H100",
          .driver = "none",
          .target = target,
          .multiprocessors = 132,
          .units_per_multiprocessor = 2048,
          .cache_bytes = std::size_t{50} << 20,
          .memory_bytes = std::size_t{80} << 30,
          .bytes_per_ns = 3352};
}

}  // namespace cubefold
