// The interpreter behind the device interface, with memory that knows which of its bytes were written.
#include <cubefold/ir/fail.h>
#include <cubefold/ir/interpreter/interpreter.h>
#include <cubefold/runtime/backends.h>
#include <cubefold/runtime/float_mode.h>
#include <cubefold/runtime/host_device.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <new>

namespace cubefold {
namespace {

constexpr std::size_t memory_bytes = std::size_t{4} << 30;

/// The device's own allocations. Any other host memory is accepted too, and counts as written.
class Heap {
 public:
  void* allocate(std::size_t bytes) {
    // The flags follow the data. Unwritten data is a pattern that no result is likely to equal by chance.
    constexpr int pattern = 0xA5;
    void* data = bytes <= memory_bytes ? ::operator new(2 * bytes, alignment, std::nothrow) : nullptr;
    if (data == nullptr) fail(ErrorCode::OutOfMemory, "the simulator has no room for {} bytes", bytes);
    auto* flags = static_cast<std::uint8_t*>(std::memset(data, pattern, bytes)) + bytes;
    std::memset(flags, 0, bytes);
    const std::scoped_lock lock(mutex_);
    blocks_.emplace(address(data), Block{bytes, flags});
    return data;
  }

  void release(void* data) {
    const std::scoped_lock lock(mutex_);
    if (blocks_.erase(address(data)) != 0) ::operator delete(data, alignment);
  }

  /// A buffer with its flags, cut short where its allocation ends.
  CheckedArgument bind(Argument buffer) const {
    const std::scoped_lock lock(mutex_);
    const auto found = blocks_.lower_bound(buffer.bits);
    if (found == blocks_.end()) return {buffer};
    const auto& [start, block] = *found;
    const std::size_t offset = buffer.bits - start;
    if (offset > block.bytes) return {buffer};
    return {{buffer.bits, std::min(buffer.bytes, block.bytes - offset)}, block.written + offset};
  }

 private:
  struct Block {
    std::size_t bytes;
    std::uint8_t* written;
  };
  static constexpr std::align_val_t alignment{256};
  static std::uint64_t address(const void* data) { return Argument::buffer(data, 0).bits; }

  mutable std::mutex mutex_;
  std::map<std::uint64_t, Block, std::greater<>> blocks_;  // by address
};

class SimProgram : public Program {
 public:
  SimProgram(const Kernel& kernel, int plane_dim, const Heap& heap)
      : Program(kernel), interpreter_(kernel, plane_dim), heap_(heap) {}

 private:
  void enqueue(std::uint32_t cubes, std::span<const Argument> arguments, Stream /*stream*/) const override {
    std::vector<CheckedArgument> checked;
    for (const Argument& argument : arguments) {
      checked.push_back(argument.bytes == 0 ? CheckedArgument{argument} : heap_.bind(argument));
    }
    const DefaultFloatMode mode;
    interpreter_.run(cubes, checked);
  }

  Interpreter interpreter_;
  const Heap& heap_;
};

class SimDevice : public HostMemoryDevice {
 public:
  /// A small GPU, so that small tensors already take the paths that large ones take on a real one.
  explicit SimDevice(const Target& target)
      : HostMemoryDevice({.name = target.name,
                          .model = fmt::format("simulated GPU with planes of {}", target.plane_dim),
                          .driver = "interpreter",
                          .target = target,
                          .multiprocessors = 4,
                          .units_per_multiprocessor = 2048,
                          .cache_bytes = std::size_t{1} << 20,
                          .memory_bytes = memory_bytes}) {}

  void* allocate(std::size_t bytes) override { return heap_.allocate(bytes); }
  void release(void* data) noexcept override { heap_.release(data); }

  void upload(void* to, const void* from, std::size_t bytes, Stream stream) override {
    mark_written(to, bytes);
    HostMemoryDevice::upload(to, from, bytes, stream);
  }

  void download(void* to, const void* from, std::size_t bytes, Stream stream) override {
    flags(from, bytes);
    HostMemoryDevice::download(to, from, bytes, stream);
  }

  void fill(void* data, std::uint8_t byte, std::size_t bytes, Stream stream) override {
    mark_written(data, bytes);
    HostMemoryDevice::fill(data, byte, bytes, stream);
  }

 private:
  std::string make_binary(const Kernel& /*kernel*/) override { return {}; }
  std::shared_ptr<const Program> make_program(const Kernel& kernel, const std::string& /*binary*/) override {
    return std::make_shared<SimProgram>(kernel, info().target.plane_dim, heap_);
  }

  /// Null for memory that is not the device's own. Throws Fault if the bytes outrun their allocation.
  std::uint8_t* flags(const void* data, std::size_t bytes) const {
    const CheckedArgument checked = heap_.bind(Argument::buffer(data, bytes));
    if (checked.argument.bytes < bytes) {
      fail(ErrorCode::Fault, "a copy or fill of {} bytes is out of bounds: its allocation ends after {}",
           bytes, checked.argument.bytes);
    }
    return checked.written;
  }

  void mark_written(const void* data, std::size_t bytes) const {
    if (std::uint8_t* written = flags(data, bytes)) std::memset(written, 1, bytes);
  }

  Heap heap_;
};

}  // namespace

std::unique_ptr<Device> make_sim_device(const Target& target) { return std::make_unique<SimDevice>(target); }

}  // namespace cubefold
