// How open_device makes each kind of device. Internal.
#pragma once

#include <cubefold/runtime/device.h>
#include <cubefold/runtime/resources.h>

#include <memory>

namespace cubefold {

/// One vendor's GPUs.
struct GpuKind {
  std::string_view name;
  /// Loads the vendor's library. Throws Unsupported, saying why, if there is none or it finds no GPU.
  int (*count)();
  /// Throws Unsupported for a GPU that we do not compile for.
  Target (*target)(int ordinal);
  std::unique_ptr<Device> (*make)(int ordinal, const Host& host);
};
extern const GpuKind cuda_gpus;
extern const GpuKind hip_gpus;

/// The first of this machine's GPUs of that kind and target, or null.
Device* find_gpu(const GpuKind& kind, const Target& target);
// What the driver makes of a kernel, for a GPU of cuda_gpus.
std::string cuda_binary(Device& gpu, const Kernel& kernel, Notes notes);
Resources cuda_resources(Device& gpu, const Kernel& kernel);

/// A device of that full name which has compiled nothing, beside the one that open_device keeps.
std::unique_ptr<Device> make_device(std::string_view name, const Host& host = {});
std::unique_ptr<Device> make_cpu_device(const Host& host);
std::unique_ptr<Device> make_sim_device(const Target& target);

}  // namespace cubefold
