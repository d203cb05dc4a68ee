#include <cubefold/ir/fail.h>
#include <cubefold/ir/verify.h>
#include <cubefold/runtime/binary_cache.h>
#include <cubefold/runtime/deferred.h>
#include <cubefold/runtime/device.h>
#include <cubefold/runtime/log.h>
#include <cubefold/runtime/lru.h>
#include <cubefold/runtime/scratch.h>
#include <cubefold/runtime/stopwatch.h>

#include <atomic>
#include <utility>

namespace cubefold {

Program::Program(const Kernel& kernel, std::uint32_t most_cubes)
    : name_(kernel.name),
      parameters_(kernel.parameters.size()),
      cube_dim_(kernel.cube_dim),
      most_cubes_(most_cubes) {}

void Program::launch(std::uint32_t cubes, std::span<const Argument> arguments, Stream stream) const {
  if (arguments.size() != parameters_) {
    invalid("kernel '{}' takes {} arguments, and was given {}", name_, parameters_, arguments.size());
  }
  if (cubes > most_cubes_)
    invalid("kernel '{}': a launch has at most {} cubes of {} units here, not {}", name_, most_cubes_,
            cube_dim_, cubes);
  if (cubes > 0) enqueue(cubes, arguments, stream);
}

struct Device::Programs {
  Lru<std::string, std::shared_ptr<const Program>> by_hash{4096};
  std::atomic<std::size_t> compiled{0};
  Lru<std::type_index, std::shared_ptr<void>> attachments{SIZE_MAX};
};

Device::Device(DeviceInfo info, Host host)
    : info_(std::move(info)),
      host_(std::move(host)),
      programs_(std::make_unique<Programs>()),
      scratch_pool_(std::make_unique<ScratchPool>()),
      deferred_errors_(std::make_unique<DeferredErrors>(*this)) {}

Device::~Device() = default;

std::shared_ptr<const Program> Device::load(const Kernel& kernel) {
  verify(kernel);
  const std::string kernel_hash = program_hash(kernel);
  return programs_->by_hash.get(kernel_hash, [&] {
    check_supported(kernel, info_.target);
    const BinaryCache cache(info_, kernel, kernel_hash);
    if (const std::optional<std::string> binary = cache.find()) {
      try {
        return make_program(kernel, *binary);
      } catch (const Error& error) {
        log_line("the cached binary of '{}' does not load: {}", kernel.name, error.what());
      }
    }
    ++programs_->compiled;
    const Stopwatch stopwatch;
    const std::string binary = make_binary(kernel);
    log_line("compiled '{}' ({}) for {} in {:.1f} ms", kernel.name, kernel_hash, info_.name,
             stopwatch.milliseconds());
    cache.keep(binary);
    return make_program(kernel, binary);
  });
}

void* Device::attachment(std::type_index type, std::shared_ptr<void> (*make)()) {
  return programs_->attachments.get(type, make).get();
}

std::size_t Device::compile_count() const { return programs_->compiled; }

void* Device::allocate_on(Stream stream, std::size_t bytes) {
  if (!host_.allocate) return allocate_in_order(stream, bytes);
  void* data = host_.allocate(bytes, stream);
  if (data == nullptr) fail(ErrorCode::OutOfMemory, "the host's allocator has no room for {} bytes", bytes);
  if (reinterpret_cast<std::uintptr_t>(data) % 256 == 0) return data;
  host_.release(data, stream);
  invalid("the host's allocator gave {}, which is not aligned to 256 bytes", data);
}

void Device::release_on(Stream stream, void* data) noexcept {
  if (host_.release) return host_.release(data, stream);
  release_in_order(stream, data);
}

std::shared_ptr<void> Device::allocate_mapped(std::size_t bytes) {
  return {::operator new(bytes), [](void* data) { ::operator delete(data); }};
}

void Device::synchronize(Stream stream) {
  wait(stream);
  deferred_errors_->raise(stream);
}

std::vector<double> Device::time(std::size_t count, const Step& before, const Step& work, Stream /*stream*/) {
  std::vector<double> microseconds;
  for (std::size_t i = 0; i < count; ++i) {
    before(i);
    const Stopwatch stopwatch;
    work(i);
    microseconds.push_back(stopwatch.microseconds());
  }
  return microseconds;
}

}  // namespace cubefold
