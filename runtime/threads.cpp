#include <cubefold/runtime/environment.h>
#include <cubefold/runtime/log.h>
#include <cubefold/runtime/threads.h>

#include <pthread.h>
#include <pthreadpool.h>
#include <sched.h>

#include <atomic>
#include <chrono>
#include <future>
#include <shared_mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace cubefold {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int max_threads = 1024;

/// The pool's threads spin between calls, which saves waking them. Where cores are short, as under several
/// processes or a container's quota, that keeps other threads off them, and every call waits out time slices
/// for its last thread. So after such a wait they sleep between calls, until this time.
std::atomic<Clock::time_point> crowded_until;
/// Longer than it takes to wake a thread, and shorter than a time slice.
constexpr std::chrono::milliseconds long_wait{2};
/// Finding that the cores are still short costs a few slow calls. Sleeping needlessly costs each
/// microseconds.
constexpr std::chrono::seconds crowded_for{10};

/// How many more threads the process may have at once, up to `most`.
int startable_threads(int most) {
  std::shared_mutex gate;
  std::vector<std::jthread> started;
  const std::scoped_lock closed(gate);
  try {
    while (std::ssize(started) < most) started.emplace_back([&] { const std::shared_lock passing(gate); });
  } catch (const std::system_error& error) {
    log_line("only {} more threads can start: {}", started.size(), error.what());
  }
  return static_cast<int>(started.size());
}

/// Never destroyed. A forked child has none of its threads, so it forgets the pool and makes its own.
std::atomic<pthreadpool_t> current_pool{nullptr};

pthreadpool_t pool() {
  pthreadpool_t existing = current_pool.load();
  if (existing != nullptr) return existing;
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr; });
  // pthreadpool waits forever for a thread that could not start. Near a limit, the host is left half.
  pthreadpool_t made = pthreadpool_create(1 + startable_threads(2 * (thread_count() - 1)) / 2);
  if (current_pool.compare_exchange_strong(existing, made)) return made;
  pthreadpool_destroy(made);
  return existing;
}

}  // namespace

int thread_count() {
  static const int count = [] {
    if (const auto wanted = count_from_environment("CUBEFOLD_THREADS", "threads", max_threads))
      return *wanted;
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : max_threads;
  }();
  return count;
}

void parallel_ranges(std::size_t count, std::size_t grain,
                     const std::function<void(std::size_t, std::size_t)>& work) {
  const pthreadpool_t threads = count > grain ? pool() : nullptr;
  const Clock::time_point start = Clock::now();
  Clock::time_point callers_end = start;
  const auto run = [&, caller = std::this_thread::get_id()](std::size_t first, std::size_t size) {
    work(first, first + size);
    if (std::this_thread::get_id() == caller) callers_end = Clock::now();
  };
  const bool is_crowded = start < crowded_until.load();
  pthreadpool_parallelize_1d_tile_1d(threads, run, count, grain,
                                     is_crowded ? PTHREADPOOL_FLAG_YIELD_WORKERS : 0);
  const Clock::time_point end = Clock::now();
  if (end - callers_end > long_wait + (callers_end - start)) crowded_until = end + crowded_for;
}

void parallel_tasks(std::size_t count, const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next{1};
  const auto work_from = [&](std::size_t first) {
    try {
      for (std::size_t i = first; i < count; i = next++) task(i);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t i = 1; i < std::min<std::size_t>(count, thread_count()); ++i) {
    others.push_back(std::async(std::launch::async | std::launch::deferred, [&] { work_from(next++); }));
  }
  work_from(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace cubefold
