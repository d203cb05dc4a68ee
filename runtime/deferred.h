// Deferred errors: bad data that only a kernel can see, such as an offset that lives on a GPU. The kernel
// leaves a report in memory that the host reads without waiting, and a later call throws it. Internal.
#pragma once

#include <cubefold/ir/dsl.h>
#include <cubefold/runtime/device.h>
#include <cubefold/runtime/mutex.h>

#include <array>
#include <atomic>
#include <map>
#include <optional>

namespace cubefold {

/// The number by which a kernel names a message. `format` is a literal, with a {} for each value of a report.
std::uint32_t error_message(const std::string& operation, const char* format);

/// Room for one error. It starts as zeros, and a kernel sees it as a buffer of u64.
struct ErrorReport {
  struct Text {
    std::string operation, cause;
  };
  /// Empties it, and gives what a kernel has reported, if any has.
  std::optional<Text> take();
  Argument argument() { return Argument::buffer(this, sizeof(*this)); }

  std::atomic<std::uint64_t> message;  ///< The unit that sets it first writes the rest.
  std::atomic<std::uint64_t> is_complete;
  std::array<std::int64_t, 3> values;
};

/// Traces the filling of a report with up to three integers, unless it holds an error already.
void report_error(const Buffer& report, const Value& message, const std::vector<Value>& values = {});

/// A device's reports. Each stream has its own, and one more is shared by graphs, whose replays may run on
/// any stream.
class DeferredErrors {
 public:
  explicit DeferredErrors(Device& device) : device_(device) {}

  /// The report for kernels that are queued on this stream now.
  ErrorReport& report_for(Stream stream);
  /// Throws the error that the stream's work or a graph has reported so far. It waits only if there is one.
  void raise(Stream stream);

 private:
  /// Further streams use the shared report.
  static constexpr std::size_t max_reports = 256;

  ErrorReport& report(std::size_t i) const { return static_cast<ErrorReport*>(memory_.get())[i]; }

  Device& device_;
  Mutex mutex_;
  std::shared_ptr<void> memory_;
  std::atomic<std::size_t> used_{0};                // reports, of which the first is the shared one
  std::map<std::uint64_t, std::size_t> by_stream_;  // positions among them
};

}  // namespace cubefold
