#include "bench/overheads.h"

#include <cubefold/ir/fail.h>
#include <cubefold/reduce/planning/tuning.h>
#include <cubefold/runtime/backends.h>
#include <cubefold/runtime/stopwatch.h>

#include "bench/bare.h"
#include "io/files.h"
#include "io/temporary_folder.h"
#include "io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace cubefold::bench {
namespace {

constexpr std::array<std::string_view, 6> columns{"new_kernel_ms", "from_disk_ms",      "tuning_ms",
                                                  "bare_us",       "prepared_extra_us", "one_call_extra_us"};
using Times = std::array<double, columns.size()>;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// The same hardware with nothing compiled. Never destroyed, since the one-call form remembers a device by
/// its address.
Device& fresh(const Device& device) {
  static auto& devices = *new std::vector<std::unique_ptr<Device>>;
  return *devices.emplace_back(make_device(device.info().name));
}

/// The tensors of a request, which hold zeros.
class Call {
 public:
  Call(Device& device, const Request& request) : request_(request) {
    const Reduction reduction(device, request);
    for (const TensorSpec& spec : request.inputs)
      from_.push_back(inputs_.emplace_back(Tensor{add(device, spec), spec}).data);
    for (const TensorSpec& spec : reduction.outputs())
      outputs_.push_back({to_.emplace_back(add(device, spec)), spec});
    workspace_ = Memory(device, reduction.workspace_bytes());
    device.synchronize();
  }

  /// The milliseconds from a request that has never been traced to its queued launches, less a second call's.
  double first(Device& device) const {
    Request untraced = request_;
    untraced.operation = renamed(request_.operation, request_.operation.name());
    const Stopwatch stopwatch;
    const Reduction reduction(device, untraced);
    reduction.run(from_, to_, {}, {workspace_.data(), workspace_.bytes()});
    const double once = stopwatch.milliseconds();
    reduction.run(from_, to_, {}, {workspace_.data(), workspace_.bytes()});
    const double again = stopwatch.milliseconds() - once;
    device.synchronize();
    return std::max(once - again, 0.0);
  }

  /// The host's microseconds for the bare launches, and how many more a prepared call and the one-call form
  /// take.
  std::array<double, 3> warm(Device& device) const {
    // Few enough at a time for the device's queue to take them all without making the host wait.
    constexpr int batch = 32;
    constexpr int turns = 15;
    const Reduction reduction(device, request_);
    reduction.run(from_, to_);
    std::vector<Argument> tensors;
    for (const Memory& memory : memories_) tensors.push_back(memory.argument());
    const std::array<std::function<void()>, 3> forms{
        bare_launches(device, request_, reduction.plan(), tensors, {workspace_.data(), workspace_.bytes()}),
        [&] { reduction.run(from_, to_); },
        [&] { reduce(device, request_.operation, inputs_, outputs_, request_.options); }};
    std::array<std::vector<double>, 3> times;
    for (int turn = 0; turn < turns; ++turn) {
      for (std::size_t i = 0; i < forms.size(); ++i) {
        device.synchronize();
        forms[i]();
        const Stopwatch stopwatch;
        for (int call = 0; call < batch; ++call) forms[i]();
        times[i].push_back(stopwatch.microseconds() / batch);
      }
    }
    device.synchronize();
    const double bare = median(times[0]);
    return {bare, median(times[1]) - bare, median(times[2]) - bare};
  }

 private:
  void* add(Device& device, const TensorSpec& spec) {
    const Memory& memory = memories_.emplace_back(device, span_of(spec).size() * spec.type.bytes());
    device.fill(memory.data(), 0, memory.bytes());
    return memory.data();
  }

  Request request_;
  std::vector<Memory> memories_;
  Memory workspace_;
  std::vector<Tensor> inputs_, outputs_;
  std::vector<const void*> from_;
  std::vector<void*> to_;
};

Times measure(Device& device, const Case& benchmark, const std::filesystem::path& folder) {
  const Request request = request_of(benchmark, "inferred");
  // Where a launch returns only when it is done, the work would drown the cost of the call.
  const bool waits =
      device.info().target.backend == Backend::Host || device.info().target.backend == Backend::Interpreter;
  const Call call(device, waits ? smaller_request(request, 4096) : request);
  setenv("CUBEFOLD_CACHE_DIR", (folder / "kernel").c_str(), 1);
  const double new_kernel = call.first(fresh(device));
  const double from_disk = call.first(fresh(device));
  const auto [bare, prepared, one_call] = call.warm(device);

  setenv("CUBEFOLD_CACHE_DIR", (folder / "tuning").c_str(), 1);
  Device& untuned = fresh(device);
  const Stopwatch stopwatch;
  tune(untuned, request_of(benchmark, "fastest"));
  return {new_kernel, from_disk, stopwatch.milliseconds(), bare, prepared, one_call};
}

std::string row(std::string_view label, const Times& times) {
  return fmt::format("{:17.3f}  {}\n", fmt::join(times, " "), label);
}

/// Keeps every cache of the user's or the driver's out of the timings.
Device& open_without_caches(const std::function<Device&()>& open) {
  setenv("CUDA_CACHE_DISABLE", "1", 1);
  setenv("CUBEFOLD_CACHE", "on", 1);
  unsetenv("CUBEFOLD_DUMP_DIR");
  return open();
}

/// With JSON on standard output, the table is the progress.
void show(bool json, const std::string& text) { json ? fmt::print(stderr, "{}", text) : io::print(text); }

/// Shows the row that `measure` gives for each case, with an empty folder for a cache.
void each_case(std::span<const Case> cases, bool json,
               const std::function<std::string(const Case&, const std::filesystem::path&)>& measure) {
  bool ran = false;
  for (const Case& each : cases) {
    try {
      const io::TemporaryFolder folder;
      show(json, measure(each, folder.path()));
      ran = true;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unsupported) fail(error.code(), "{}: {}", each.origin, error.what());
      show(json, fmt::format("skipped {}: {}\n", describe(each), io::printable(error.what())));
    }
  }
  if (!ran) unsupported("every case was skipped, for the reasons listed");
}

}  // namespace

void run_first_calls(const std::function<Device&()>& open, std::span<const Case> cases,
                     const std::string& strategy, bool json) {
  Device& device = open_without_caches(open);
  show(json, fmt::format("{} ({}), on the host's clock\n\n{:>17}  case\n", device.info().name,
                         device.info().model, "first_call_ms"));
  std::vector<double> all;
  each_case(cases, json, [&](const Case& each, const std::filesystem::path& folder) {
    setenv("CUBEFOLD_CACHE_DIR", folder.c_str(), 1);
    all.push_back(Call(device, request_of(each, strategy)).first(fresh(device)));
    return fmt::format("{:17.1f}  {}\n", all.back(), describe(each));
  });
  const double worst = std::ranges::max(all);
  show(json,
       fmt::format("\n{:17.1f}  the median of {}\n{:17.1f}  the worst\n", median(all), all.size(), worst));
  if (json) {
    io::print(fmt::format("{{\"device\":\"{}\",\"cases\":{},\"median_ms\":{:.1f},\"worst_ms\":{:.1f}}}\n",
                          device.info().name, all.size(), median(all), worst));
  }
}

void run_overheads(const std::function<Device&()>& open, std::span<const Case> cases, bool json) {
  Device& device = open_without_caches(open);
  show(json, fmt::format("{} ({}), on the host's clock\n\n{:>17}  case\n", device.info().name,
                         device.info().model, fmt::join(columns, " ")));
  std::array<std::vector<double>, columns.size()> all;
  each_case(cases, json, [&](const Case& each, const std::filesystem::path& folder) {
    const Times times = measure(device, each, folder);
    for (std::size_t i = 0; i < times.size(); ++i) all[i].push_back(times[i]);
    return row(describe(each), times);
  });
  Times medians{};
  std::ranges::transform(all, medians.begin(), median);
  show(json, "\n" + row(fmt::format("the median of {}", all[0].size()), medians));
  if (!json) return;
  std::string fields;
  for (std::size_t i = 0; i < columns.size(); ++i)
    fields += fmt::format(",\"{}\":{:.3f}", columns[i], medians[i]);
  io::print(fmt::format("{{\"device\":\"{}\",\"cases\":{}{}}}\n", device.info().name, all[0].size(), fields));
}

}  // namespace cubefold::bench
