// Finds the fastest of several ways to compute the same outputs, once for each key, and remembers it on disk.
// examples/tune_kernel.cpp shows the whole of it.
#pragma once

#include <cubefold/autotune/record.h>
#include <cubefold/runtime/device.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cubefold {

/// The tuner's own memory, which a candidate runs on. Each array is aligned as allocations are.
struct Arrays {
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  Argument workspace;  ///< It may hold anything.
};

struct Candidate {
  using Programs = std::span<const std::shared_ptr<const Program>>;

  std::string name;
  /// Gives its kernels. Called on any thread, beside those of other candidates.
  std::function<std::vector<Kernel>()> trace;
  /// Queues its work, given those kernels compiled. It leaves the inputs as they are.
  std::function<void(Programs, const Arrays&, Stream)> launch;
};

struct Contest {
  struct Array {
    Type type;
    std::size_t count = 0;
    /// For an input that may not be random, such as offsets: queues what sets it.
    std::function<void(Argument, Stream)> set = {};
  };

  std::string sample = {};  ///< Describes the data, for the record.
  std::vector<Array> inputs = {};
  std::vector<Array> outputs = {};
  std::size_t workspace_bytes = 0;

  /// Defines the right outputs, and does not compete.
  Candidate baseline = {};
  /// The most promising first.
  std::vector<Candidate> candidates = {};
  /// Bounds the time spent compiling. A candidate that needs more distinct kernels than are left is passed
  /// over.
  std::size_t max_kernels = 44;

  /// How many input elements go into one output. Among so many, only a few of the floats that results are
  /// checked on differ from 1 and -1, so that sums and products are exact in any order.
  std::int64_t elements_per_output = 1;
  /// How far a float may lie from the baseline's, as a share of the largest in its array. Other types must
  /// match.
  double tolerance = 1e-4;
  /// In place of that, outputs must have the very bits of the baseline's, on data whose sums round.
  bool wants_same_bits = false;

  /// Once about this long has passed, the candidates that were not reached are passed over.
  std::chrono::milliseconds budget{3000};
};

struct TuningKey {
  std::string text;          ///< Equal for all problems that should share a winner.
  std::string version = {};  ///< Of the candidates' code. A record of another version is not used.
};

struct Tuning {
  std::shared_ptr<const Record> record;
  bool from_cache = false;  ///< Whether this call timed nothing.
};

/// The device time that a key's callers say they have used, by which they can tell when tuning would pay.
class Usage {
 public:
  void add(std::chrono::nanoseconds time) { nanoseconds_.fetch_add(time.count(), std::memory_order_relaxed); }
  /// After a tuning that fails, the key must earn another.
  void restart() { nanoseconds_.store(0, std::memory_order_relaxed); }
  /// Tells all who count that the record is there.
  void mark_tuned() { nanoseconds_.store(INT64_MAX / 2, std::memory_order_relaxed); }
  std::chrono::nanoseconds total() const {
    return std::chrono::nanoseconds(nanoseconds_.load(std::memory_order_relaxed));
  }

 private:
  std::atomic<std::int64_t> nanoseconds_{0};
};

/// The key's record for this kind of device, from memory or disk. It never touches the device.
std::shared_ptr<const Record> find_record(const DeviceInfo& device, const TuningKey& key);

struct Lookup {
  std::shared_ptr<const Record> record;
  /// One for the whole process. A tuning that fails resets it, and one that succeeds raises it past any
  /// limit.
  std::shared_ptr<Usage> usage;
};
/// The same with the key's usage.
Lookup look_up(const DeviceInfo& device, const TuningKey& key);

/// Sets the function that each tuning calls between its steps, on the thread that asked for it. If that
/// throws, the tuning ends with that exception and keeps no record. A program that handles Ctrl-C can so stop
/// one.
void set_interrupt_check(void (*check)());

/// Finds the key's record, or else holds the contest on `stream` and waits for it. Threads that ask for one
/// key share one contest. Throws OutOfMemory if its arrays do not fit, Unsupported if the stream is capturing
/// a graph, and whatever the baseline throws.
Tuning tune(Device& device, const TuningKey& key, const std::function<Contest()>& make_contest,
            Stream stream = {});

}  // namespace cubefold
