#include <cubefold/autotune/arena.h>
#include <cubefold/autotune/contest.h>
#include <cubefold/ir/text.h>
#include <cubefold/runtime/log.h>
#include <cubefold/runtime/stopwatch.h>
#include <cubefold/runtime/streaming.h>
#include <cubefold/runtime/threads.h>

#include <algorithm>
#include <array>
#include <set>
#include <thread>

namespace cubefold {
namespace {

using Status = Standing::Status;

/// In each turn of a round, every entrant is timed once, so that a drifting clock treats all alike.
struct Round {
  std::size_t entrants;  ///< At most so many of the fastest enter,
  double within;         ///< if their time is within this factor of the best.
  int least_turns;
  int most_turns;
  double milliseconds;  ///< No turn past the least starts after this long. Long kernels have less noise for
                        ///< their size.
};
constexpr std::array rounds{Round{SIZE_MAX, 0, 1, 2, 15}, Round{20, 1.15, 2, 5, 12},
                            Round{6, 1.04, 4, 25, 18}};
/// By when each phase takes on no further candidate. Timing each once takes about as long as checking it.
constexpr double tracing_share = 0.2, compiling_share = 0.45, checking_share = 0.7;
/// What a device's timer may add to one sample.
constexpr double noise_microseconds = 0.5;
/// Emptying all of a large CPU's cache before each sample would take most of the tuning.
constexpr std::size_t cpu_filler_bytes = std::size_t{64} << 20;

struct Entrant {
  const Candidate* candidate;
  Standing standing;
  std::vector<Kernel> kernels = {};
  std::vector<std::string> hashes = {};
  std::vector<std::shared_ptr<const Program>> programs = {};
  bool is_passed_over = false;

  bool is_in() const { return standing.status == Status::Finalist; }
  double time() const { return standing.median().value_or(0); }

  /// Runs `action` unless the entrant is out, and puts it out if that throws.
  template <class Action>
  void attempt(const Action& action) {
    try {
      if (is_in()) action();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::OutOfMemory)
        throw;  // no fault of the entrant's, and not to be recorded as one
      put_out(Status::Failed, error.what());
    }
  }
  void put_out(Status status, const std::string& reason) {
    standing = {standing.name, status, reason};
    log_line("candidate {} is out: {}", standing.name, reason);
  }
};

class Judge {
 public:
  Judge(Device& device, const Contest& contest, Stream stream, void (*interrupt_check)())
      : device_(device),
        contest_(contest),
        stream_(stream),
        interrupt_check_(interrupt_check),
        arena_(device, contest, stream) {}

  Record hold() {
    trace_all();
    const double traced = stopwatch_.milliseconds();
    compile_all();
    const double compiled = stopwatch_.milliseconds();
    check_all();
    const double checked = stopwatch_.milliseconds();
    for (const Round& round : rounds) run(round);
    log_line("{} candidates: traced in {:.1f} ms, compiled in {:.1f}, checked in {:.1f}, timed in {:.1f}",
             entrants_.size(), traced, compiled - traced, checked - compiled,
             stopwatch_.milliseconds() - checked);
    return record();
  }

 private:
  void allow_interrupt() const {
    if (interrupt_check_ != nullptr && std::this_thread::get_id() == caller_) interrupt_check_();
  }

  /// Whether less than that share of the budget has been spent.
  bool has_time(double share) const {
    allow_interrupt();
    return stopwatch_.milliseconds() < share * static_cast<double>(contest_.budget.count());
  }

  /// Passes over any but the most promising entrant if the phase has had its share.
  bool is_reached(Entrant& entrant, double share) const {
    entrant.is_passed_over = !has_time(share) && entrant.candidate != contest_.candidates.data();
    return !entrant.is_passed_over;
  }

  void trace_all() {
    std::vector<Entrant> all;
    for (const Candidate& candidate : contest_.candidates) all.push_back({&candidate, {candidate.name}});
    parallel_tasks(all.size(), [&](std::size_t i) {
      if (!is_reached(all[i], tracing_share)) return;
      all[i].attempt([&] {
        all[i].kernels = all[i].candidate->trace();
        for (const Kernel& kernel : all[i].kernels) all[i].hashes.push_back(hash(kernel));
      });
    });
    std::set<std::string> taken;
    for (Entrant& entrant : all) {
      std::set<std::string> with = taken;
      with.insert(entrant.hashes.begin(), entrant.hashes.end());
      if (entrant.is_passed_over || with.size() > contest_.max_kernels) continue;
      // Those that bring nothing new load last, so that no thread waits for another's compile.
      (with.size() > taken.size() ? bringers_ : sharers_).push_back(entrants_.size());
      taken = std::move(with);
      entrants_.push_back(std::move(entrant));
    }
  }

  void compile_all() {
    std::vector<std::function<void()>> tasks = arena_.compile_tasks();
    // First, for the caller's thread: the host's allocator is called there alone, and a stream may be its
    // own.
    tasks.emplace(tasks.begin(), [&] {
      emptier_.emplace(device_, device_.info().target.is_gpu() ? SIZE_MAX : cpu_filler_bytes, stream_);
    });
    tasks.emplace_back([&] {
      for (const Kernel& kernel : contest_.baseline.trace()) baseline_.push_back(device_.load(kernel));
    });
    for (const std::vector<std::size_t>* positions : {&bringers_, &sharers_}) {
      for (const std::size_t i : *positions) {
        tasks.emplace_back([this, &entrant = entrants_[i]] {
          if (!is_reached(entrant, compiling_share)) return;
          entrant.attempt([&] {
            for (const Kernel& kernel : entrant.kernels) entrant.programs.push_back(device_.load(kernel));
          });
          entrant.kernels.clear();
        });
      }
    }
    parallel_tasks(tasks.size(), [&](std::size_t i) { tasks[i](); });
    std::erase_if(entrants_, std::mem_fn(&Entrant::is_passed_over));
  }

  void launch(Entrant& entrant) {
    entrant.attempt([&] { entrant.candidate->launch(entrant.programs, arena_.arrays(), stream_); });
  }

  /// This is also each kernel's first launch, which is slower than the rest.
  void check_all() {
    arena_.set_inputs(contest_.wants_same_bits ? Data::Typical : Data::Exact);
    arena_.expect([&](const Arrays& arrays) { contest_.baseline.launch(baseline_, arrays, stream_); });
    for (std::size_t i = 0; i < entrants_.size(); ++i) {
      if (!entrants_[i].is_in() || !is_reached(entrants_[i], checking_share)) continue;
      arena_.spoil_outputs();
      launch(entrants_[i]);
      arena_.compare(i);
      device_.wait(stream_);  // so that the budget counts the device's time
    }
    const std::vector<std::uint64_t> differences = arena_.differences();
    for (std::size_t i = 0; i < entrants_.size(); ++i) {
      if (entrants_[i].is_in() && differences[i] > 0) {
        entrants_[i].put_out(Status::Wrong,
                             fmt::format("{} of its results differ from the baseline's", differences[i]));
      }
    }
    std::erase_if(entrants_, std::mem_fn(&Entrant::is_passed_over));
    if (!contest_.wants_same_bits) arena_.set_inputs(Data::Typical);
  }

  /// Drops those that the round does not take, and gives the others.
  std::vector<Entrant*> admit(const Round& round) {
    rank();
    std::vector<Entrant*> admitted;
    for (Entrant& entrant : entrants_) {
      if (!entrant.is_in()) break;
      if (admitted.size() < round.entrants &&
          entrant.time() <= entrants_[0].time() * round.within + noise_microseconds) {
        admitted.push_back(&entrant);
      } else {
        entrant.standing.status = Status::Dropped;
      }
    }
    return admitted;
  }

  void run(const Round& round) {
    if (&round != rounds.data() && !has_time(1)) return;
    const std::vector<Entrant*> admitted = admit(round);
    if (admitted.empty()) return;
    const Stopwatch stopwatch;
    for (int turn = 0; turn < round.most_turns; ++turn) {
      if (turn >= round.least_turns && (admitted.size() < 2 || stopwatch.milliseconds() > round.milliseconds))
        break;
      if (turn > 0 && !has_time(1)) break;
      const std::vector<double> times = device_.time(
          admitted.size(),
          [&](std::size_t) {
            allow_interrupt();
            emptier_->run(stream_);
          },
          [&](std::size_t i) { launch(*admitted[i]); }, stream_);
      for (std::size_t i = 0; i < admitted.size(); ++i) {
        if (admitted[i]->is_in()) admitted[i]->standing.microseconds.push_back(times[i]);
      }
    }
  }

  void rank() {
    std::ranges::stable_sort(
        entrants_, {}, [](const Entrant& each) { return std::pair(each.standing.status, each.time()); });
  }

  Record record() {
    rank();
    Record result;
    result.sample = contest_.sample;
    for (const auto* arrays : {&contest_.inputs, &contest_.outputs}) {
      for (const Contest::Array& array : *arrays) result.sample_bytes += array.count * array.type.bytes();
    }
    for (const Entrant& entrant : entrants_) result.candidates.push_back(entrant.standing);
    if (!entrants_.empty() && entrants_[0].standing.median()) {
      result.winner = entrants_[0].standing.name;
      result.kernels = entrants_[0].hashes;
    }
    return result;
  }

  Device& device_;
  const Contest& contest_;
  Stream stream_;
  void (*interrupt_check_)();
  std::thread::id caller_ = std::this_thread::get_id();
  Stopwatch stopwatch_;
  std::optional<CacheEmptier> emptier_;
  std::vector<std::shared_ptr<const Program>> baseline_;
  std::vector<Entrant> entrants_;
  std::vector<std::size_t> bringers_, sharers_;  // positions among the entrants, until they are ranked
  Arena arena_;  // last, since its end waits for the work that uses the others
};

}  // namespace

Record hold(Device& device, const Contest& contest, Stream stream, void (*interrupt_check)()) {
  return Judge(device, contest, stream, interrupt_check).hold();
}

}  // namespace cubefold
