// Devices behind one interface: memory, compiled kernels, launches and timers.
#pragma once

#include <cubefold/ir/error.h>
#include <cubefold/ir/target.h>
#include <cubefold/runtime/host.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <typeindex>
#include <vector>

namespace cubefold {

struct DeviceInfo {
  std::string name;    ///< As open_device takes it: "cuda:0".
  std::string model;   ///< "NVIDIA H100 80GB HBM3".
  std::string driver;  ///< The version of whatever runs the kernels.
  Target target;
  int multiprocessors = 1;           ///< Threads, on cpu.
  int units_per_multiprocessor = 1;  ///< The most that can be resident.
  std::size_t cache_bytes = 0;       ///< The last-level cache.
  std::size_t memory_bytes = 0;
  double bytes_per_ns = 100;  ///< The memory's nominal bandwidth, where the device tells it.
};

/// The most cubes in one launch. On hip, cubes times their units must also stay below 2^32.
inline constexpr std::uint32_t max_cubes = 0x7FFF'FFFF;

/// A kernel compiled for one device. Immutable, so threads may share it.
class Program {
 public:
  explicit Program(const Kernel& kernel, std::uint32_t most_cubes = max_cubes);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  virtual ~Program() = default;

  /// Queues `cubes` cubes, with one argument for each of the kernel's parameters.
  void launch(std::uint32_t cubes, std::span<const Argument> arguments, Stream stream = {}) const;

 private:
  virtual void enqueue(std::uint32_t cubes, std::span<const Argument> arguments, Stream stream) const = 0;

  std::string name_;
  std::size_t parameters_;
  int cube_dim_;
  std::uint32_t most_cubes_;
};

class DeferredErrors;
class ScratchPool;

/// Every member may be called from many threads at once.
class Device {
 public:
  explicit Device(DeviceInfo info, Host host = {});
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device();

  const DeviceInfo& info() const { return info_; }
  const Host& host() const { return host_; }

  /// Verifies and compiles a kernel, or finds it compiled already, in memory or on disk.
  std::shared_ptr<const Program> load(const Kernel& kernel);
  /// How many kernels `load` has had to compile.
  std::size_t compile_count() const;

  /// Unwritten memory, aligned to 256 bytes. Memory is the owning form.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* data) noexcept = 0;
  /// The same for use on one stream alone, in that stream's order and with no waiting. From the host's
  /// allocator, if it gave one.
  void* allocate_on(Stream stream, std::size_t bytes);
  void release_on(Stream stream, void* data) noexcept;

  /// Each copies after the stream's earlier work, and returns when the copy is done.
  virtual void upload(void* to, const void* from, std::size_t bytes, Stream stream = {}) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes, Stream stream = {}) = 0;
  /// Queues setting each byte.
  virtual void fill(void* data, std::uint8_t byte, std::size_t bytes, Stream stream = {}) = 0;

  virtual Stream create_stream() { return {}; }
  virtual void destroy_stream(Stream /*stream*/) noexcept {}
  /// Waits for the stream's work, and then throws Invalid if a kernel there met bad data, such as an offset
  /// outside its axis. Each such error is thrown once, by this or by the next reduction on the stream.
  void synchronize(Stream stream = {});
  /// Only waits, and leaves such an error for later.
  virtual void wait(Stream /*stream*/) {}
  /// Whether the stream is recording a graph instead of running its work.
  virtual bool is_capturing(Stream /*stream*/) { return false; }
  /// A number that no other stream with work still to do has, which a handle is not.
  virtual std::uint64_t stream_id(Stream /*stream*/) { return 0; }

  /// For each i below `count`, queues before(i) and then work(i), and gives the microseconds that each
  /// work(i) took by the device's clock. Waits for them all.
  using Step = std::function<void(std::size_t)>;
  virtual std::vector<double> time(std::size_t count, const Step& before, const Step& work,
                                   Stream stream = {});

  // Internal.
  ScratchPool& scratch_pool() { return *scratch_pool_; }
  DeferredErrors& deferred_errors() { return *deferred_errors_; }
  /// The device's one T, made on first use: a place for what a higher layer remembers about it.
  template <class T>
  T& attached() {
    return *static_cast<T*>(
        attachment(typeid(T), [] { return std::shared_ptr<void>(std::make_shared<T>()); }));
  }
  /// A little of the host's memory that kernels can write at the same address.
  virtual std::shared_ptr<void> allocate_mapped(std::size_t bytes);

 private:
  virtual void* allocate_in_order(Stream /*stream*/, std::size_t bytes) { return allocate(bytes); }
  virtual void release_in_order(Stream /*stream*/, void* data) noexcept { release(data); }

  /// The machine code of a verified kernel that the target supports: a cubin, or an object file. It depends
  /// only on the kernel and on the target and driver of info(), so it can be kept. Empty on a simulator.
  virtual std::string make_binary(const Kernel& kernel) = 0;
  /// Makes ready to launch what make_binary gave, in this process or in another.
  virtual std::shared_ptr<const Program> make_program(const Kernel& kernel, const std::string& binary) = 0;

  void* attachment(std::type_index type, std::shared_ptr<void> (*make)());

  struct Programs;
  DeviceInfo info_;
  Host host_;
  std::unique_ptr<Programs> programs_;
  std::unique_ptr<ScratchPool> scratch_pool_;
  std::unique_ptr<DeferredErrors> deferred_errors_;
};

/// The device of that name: cuda[:N], hip[:N], cpu, sim or sim:64. It lives as long as the process. Throws
/// Unsupported, saying why, if this machine does not have it.
Device& open_device(std::string_view name);
/// A further device of that name, which works with what the host supplies. It also lives as long as the
/// process, so open it once. The simulator takes nothing from a host.
Device& open_device(std::string_view name, const Host& host);
/// The first GPU, or the CPU where there is none.
Device& best_device();

/// Stands in for a device of a target that this machine may not have.
DeviceInfo typical_device(const Target& target);

struct DeviceListing {
  std::string name;
  std::string absence;  ///< Why this kind of device cannot be opened. Empty if it can.
};
/// Every device, best first, and each kind that is absent.
std::vector<DeviceListing> list_devices();

/// Owns memory on a device.
class Memory {
 public:
  Memory() = default;
  Memory(Device& device, std::size_t bytes)
      : data_(device.allocate(bytes), Release{&device}), bytes_(bytes) {}
  /// A copy of host data.
  template <class T, std::size_t extent>
  Memory(Device& device, std::span<T, extent> host) : Memory(device, host.size_bytes()) {
    device.upload(data(), host.data(), bytes_);
  }

  void* data() const { return data_.get(); }
  std::size_t bytes() const { return bytes_; }
  Argument argument() const { return Argument::buffer(data(), bytes_); }

  /// The contents, once the stream's earlier work is done. Throws as Device::synchronize does.
  template <class T>
  std::vector<T> read(Stream stream = {}) const {
    std::vector<T> host(bytes_ / sizeof(T));
    if (host.empty()) return host;
    Device& device = *data_.get_deleter().device;
    device.download(host.data(), data(), host.size() * sizeof(T), stream);
    device.synchronize(stream);
    return host;
  }

 private:
  struct Release {
    Device* device;
    void operator()(void* data) const { device->release(data); }
  };
  std::unique_ptr<void, Release> data_{nullptr, Release{nullptr}};
  std::size_t bytes_ = 0;
};

}  // namespace cubefold
