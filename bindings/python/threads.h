// Runs the CPU's kernels on the threads of an array library.
#pragma once

#include <cubefold/ir/fail.h>
#include <cubefold/runtime/host.h>

#include <pthread.h>

#include <cstdint>
#include <utility>

namespace cubefold::python {

/// The address of a function like torch_parallel_for, and its number of threads.
using ThreadPool = std::pair<std::uintptr_t, int>;

inline bool is_forked = false;
inline const int watching_forks = pthread_atfork(nullptr, nullptr, [] { is_forked = true; });

inline Host host_with_threads(const ThreadPool& pool) {
  const auto [address, threads] = pool;
  using Task = std::function<void(std::size_t)>;
  using Range = void (*)(std::int64_t begin, std::int64_t end, void* task);
  const auto theirs =
      reinterpret_cast<int (*)(std::int64_t begin, std::int64_t end, std::int64_t grain, Range, void*)>(
          address);
  const auto parallel_for = [theirs](std::size_t count, const Task& task) {
    const Range range = [](std::int64_t begin, std::int64_t end, void* each) {
      for (std::int64_t i = begin; i < end; ++i) (*static_cast<Task*>(each))(i);
    };
    void* each = const_cast<Task*>(&task);
    const auto end = static_cast<std::int64_t>(count);
    if (is_forked) return range(0, end, each);  // OpenMP would wait for the parent's threads
    if (theirs(0, end, 1, range, each) != 0)
      fail(ErrorCode::Device, "the array's library could not run its threads");
  };
  return {.parallel_for = parallel_for, .threads = threads};
}

}  // namespace cubefold::python
