#include "bench/timer.h"

#include <cubefold/ir/fail.h>

#include <algorithm>
#include <limits>

namespace cubefold::bench {
namespace {

std::optional<Cupti> start_cupti(const Device& device, const std::optional<std::string>& library) {
  if (!library) return std::nullopt;
  if (device.info().target.backend != Backend::Ptx)
    invalid("CUPTI times cuda devices, not {}", device.info().name);
  return std::optional<Cupti>(std::in_place, *library);
}

}  // namespace

Timer::Timer(Device& device, const std::optional<std::string>& cupti_library)
    : device_(device), cupti_(start_cupti(device, cupti_library)), emptier_(device) {
  for (const StreamingShape& shape : streaming_shapes(device.info())) reads_.emplace_back(device, shape);
}

double Timer::time(const std::function<void()>& call, std::size_t calls) {
  call();
  device_.synchronize();
  if (!cupti_) return cold_time(device_, emptier_, call, calls);
  cupti_->take();
  for (std::size_t i = 0; i < calls; ++i) {
    emptier_.run();
    call();
  }
  device_.synchronize();
  std::vector<double> times = durations_of_calls(cupti_->take(), calls);
  std::ranges::sort(times);
  return times[times.size() / 2];
}

double Timer::limit(std::size_t bytes) {
  const auto line = static_cast<std::size_t>(device_.info().target.line_bytes);
  bytes = (bytes + line - 1) / line * line;
  if (const auto known = limits_.find(bytes); known != limits_.end()) return known->second;
  const void* data = streamed(bytes);
  double best = std::numeric_limits<double>::infinity();
  for (const StreamingRead& read : reads_) best = std::min(best, time([&] { read.run(data, bytes); }));
  return limits_[bytes] = best;
}

double Timer::limit(std::size_t read, std::size_t written) {
  // Past this many bytes read for each that is written, the writes hardly show.
  constexpr std::size_t most_sources = 8;
  const auto line = static_cast<std::size_t>(device_.info().target.line_bytes);
  const std::size_t bytes = read + written;
  if (read > most_sources * written || bytes < (most_sources + 1) * line) return limit(bytes);
  const int sources = std::max(static_cast<int>((read + written / 2) / written), 1);
  std::vector<StreamingCopy>& copies = copies_[sources];
  if (copies.empty()) {
    std::vector<StreamingShape> shapes = streaming_shapes(device_.info());
    if (!device_.info().target.is_gpu()) shapes.push_back({1, 4, Reuse::Streaming, 4});
    for (const StreamingShape& shape : shapes) copies.emplace_back(device_, shape, sources);
  }
  void* data = streamed(bytes);
  double best = std::numeric_limits<double>::infinity();
  for (const StreamingCopy& copy : copies) best = std::min(best, time([&] { copy.run(data, bytes); }));
  return best;
}

void* Timer::streamed(std::size_t bytes) {
  if (streamed_.bytes() < bytes) {
    streamed_ = {};  // so that the two are never held at once
    streamed_ = Memory(device_, bytes);
    device_.fill(streamed_.data(), 0x5A, bytes);
  }
  return streamed_.data();
}

std::vector<double> durations_of_calls(std::span<const Activity> activities, std::size_t calls) {
  const std::size_t per_round = activities.size() / calls;
  if (per_round < 2 || activities.size() % calls != 0) {
    fail(ErrorCode::Device, "CUPTI recorded {} kernels and memsets, which is not {} equal calls",
         activities.size(), calls);
  }
  std::vector<double> microseconds(calls);
  for (std::size_t i = 0; i < activities.size(); ++i) {
    const auto [start, end] = activities[i];
    if (start == 0 || end < start) fail(ErrorCode::Device, "CUPTI recorded a kernel without its times");
    if (i % per_round != 0) microseconds[i / per_round] += static_cast<double>(end - start) / 1000;
  }
  return microseconds;
}

}  // namespace cubefold::bench
