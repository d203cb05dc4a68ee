// The host's processors: compiled kernels, with cubes spread over threads.
#include <cubefold/codegen/compile.h>
#include <cubefold/runtime/backends.h>
#include <cubefold/runtime/binary_cache.h>
#include <cubefold/runtime/float_mode.h>
#include <cubefold/runtime/host_device.h>
#include <cubefold/runtime/threads.h>

#include <unistd.h>

#include <algorithm>

namespace cubefold {
namespace {

int threads_of(const Host& host) { return host.parallel_for ? host.threads : thread_count(); }

class CpuProgram final : public Program {
 public:
  CpuProgram(const Host& host, const Kernel& kernel, const std::string& object)
      : Program(kernel), host_(host), code_(object, symbol_name(kernel)) {}

 private:
  void enqueue(std::uint32_t cubes, std::span<const Argument> arguments, Stream /*stream*/) const override {
    const auto run = [&](std::size_t first, std::size_t last) {
      const DefaultFloatMode mode;
      code_.run(arguments.data(), static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(last), cubes);
    };
    std::size_t bytes = 0;
    for (const Argument& argument : arguments) bytes += argument.bytes;
    // Waking other threads takes about as long as reading this much.
    constexpr std::size_t worth_sharing = std::size_t{1} << 20;
    if (cubes == 1 || (bytes < worth_sharing && cubes < 4096)) return run(0, cubes);
    // Several ranges a thread, so that one that is held up does not hold up all.
    const std::size_t grain = std::max<std::size_t>(1, cubes / (std::size_t{8} * threads_of(host_)));
    if (!host_.parallel_for) return parallel_ranges(cubes, grain, run);
    host_.parallel_for((cubes + grain - 1) / grain,
                       [&](std::size_t i) { run(i * grain, std::min<std::size_t>((i + 1) * grain, cubes)); });
  }

  const Host& host_;
  HostCode code_;
};

DeviceInfo describe(const Host& host) {
  const auto size = [](int name) { return static_cast<std::size_t>(std::max(sysconf(name), 0L)); };
  return {.name = "cpu",
          .model = host_processor(),
          .driver = compiler_version(),
          .target = parse_target("cpu"),
          .multiprocessors = threads_of(host),
          .units_per_multiprocessor = 1,
          .cache_bytes = std::max(size(_SC_LEVEL3_CACHE_SIZE), size(_SC_LEVEL2_CACHE_SIZE)),
          .memory_bytes = size(_SC_PHYS_PAGES) * size(_SC_PAGESIZE)};
}

class CpuDevice final : public HostMemoryDevice {
 public:
  explicit CpuDevice(const Host& host) : HostMemoryDevice(describe(host), host) {}

 private:
  std::string make_binary(const Kernel& kernel) override {
    return compile(kernel, info().target, Stage::Object, loaded_notes());
  }
  std::shared_ptr<const Program> make_program(const Kernel& kernel, const std::string& object) override {
    return std::make_shared<CpuProgram>(host(), kernel, object);
  }
};

}  // namespace

std::unique_ptr<Device> make_cpu_device(const Host& host) { return std::make_unique<CpuDevice>(host); }

}  // namespace cubefold
