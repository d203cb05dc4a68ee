// Finds devices by name.
#include <cubefold/ir/fail.h>
#include <cubefold/runtime/backends.h>
#include <cubefold/runtime/device.h>
#include <cubefold/runtime/mutex.h>

#include <algorithm>
#include <charconv>
#include <map>

namespace cubefold {
namespace {

constexpr std::array gpu_kinds{&cuda_gpus, &hip_gpus};

std::string gpu_name(const GpuKind& kind, int ordinal) { return fmt::format("{}:{}", kind.name, ordinal); }

/// Why `probe` throws. Empty if it does not.
std::string absence(const std::function<void()>& probe) {
  try {
    probe();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

std::vector<DeviceListing> list_gpus(const GpuKind& kind) {
  int count = 0;
  if (std::string why = absence([&] { count = kind.count(); }); !why.empty())
    return {{std::string(kind.name), why}};
  std::vector<DeviceListing> listings(count);
  for (int i = 0; i < count; ++i) listings[i] = {gpu_name(kind, i), absence([&] { kind.target(i); })};
  return listings;
}

/// Loads no more vendors' libraries than it has to.
std::string best_name() {
  for (const GpuKind* kind : gpu_kinds) {
    for (const DeviceListing& listing : list_gpus(*kind)) {
      if (listing.absence.empty()) return listing.name;
    }
  }
  return "cpu";
}

std::string_view full_name(std::string_view name) {
  if (name == "cuda") return "cuda:0";
  if (name == "hip") return "hip:0";
  return name == "sim:32" ? "sim" : name;
}

void check_host(std::string_view name, const Host& host) {
  if (!host.allocate != !host.release) invalid("the host's allocator needs both allocate and release");
  if (host.parallel_for ? host.threads < 1 : host.threads != 0)
    invalid("the host's thread pool needs both parallel_for and its number of threads");
  if (host.context != nullptr && !name.starts_with("cuda"))
    invalid("{} takes no context: that is for cuda", name);
  if (host.parallel_for && name != "cpu") invalid("{} takes no thread pool: that is for cpu", name);
  if (host.allocate && name.starts_with("sim"))
    invalid("{} takes no allocator, since it tracks its own memory", name);
}

struct Opened {
  Mutex mutex;
  std::map<std::string, std::unique_ptr<Device>, std::less<>> by_name;
  std::vector<std::unique_ptr<Device>> with_hosts;
};

Opened& opened() {
  static Opened all;
  return all;
}

}  // namespace

std::unique_ptr<Device> make_device(std::string_view name, const Host& host) {
  check_host(name, host);
  if (name == "cpu") return make_cpu_device(host);
  if (name == "sim" || name == "sim:64") return make_sim_device(parse_target(name));
  for (const GpuKind* kind : gpu_kinds) {
    int ordinal = -1;
    std::from_chars(name.data() + (name.find(':') + 1), name.data() + name.size(), ordinal);
    if (ordinal < 0 || name != gpu_name(*kind, ordinal)) continue;
    const int count = kind->count();
    if (ordinal >= count) unsupported("there is no {}: the last GPU is {}", name, gpu_name(*kind, count - 1));
    return kind->make(ordinal, host);
  }
  invalid("unknown device '{}': use cuda[:N], hip[:N], cpu, sim or sim:64", name);
}

Device& open_device(std::string_view name) {
  name = full_name(name);
  const std::scoped_lock lock(opened().mutex);
  auto& devices = opened().by_name;
  auto found = devices.find(name);
  if (found == devices.end()) found = devices.emplace(name, make_device(name)).first;
  return *found->second;
}

Device& open_device(std::string_view name, const Host& host) {
  const std::scoped_lock lock(opened().mutex);
  return *opened().with_hosts.emplace_back(make_device(full_name(name), host));
}

std::vector<DeviceListing> list_devices() {
  std::vector<DeviceListing> listings;
  for (const GpuKind* kind : gpu_kinds) std::ranges::move(list_gpus(*kind), std::back_inserter(listings));
  for (const char* name : {"cpu", "sim", "sim:64"}) listings.push_back({name, ""});
  return listings;
}

Device* find_gpu(const GpuKind& kind, const Target& target) {
  const std::vector<DeviceListing> gpus = list_gpus(kind);
  for (int i = 0; i < std::ssize(gpus); ++i) {
    if (gpus[i].absence.empty() && kind.target(i).name == target.name) return &open_device(gpus[i].name);
  }
  return nullptr;
}

Device& best_device() {
  static Device& best = open_device(best_name());
  return best;
}

}  // namespace cubefold
