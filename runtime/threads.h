// The library's threads. Internal.
#pragma once

#include <cstddef>
#include <functional>

namespace cubefold {

/// $CUBEFOLD_THREADS, or else the processors that this process may run on.
int thread_count();

/// Calls work(first, last) for ranges of at most `grain` that cover 0 to `count`, on all threads, and waits.
/// `work` may not throw or call this again.
void parallel_ranges(std::size_t count, std::size_t grain,
                     const std::function<void(std::size_t, std::size_t)>& work);

/// Calls task(i) for each i below `count`, in order of starting, and waits. The calling thread takes the
/// first, and starts threads of its own for the rest, so long tasks hold up no kernel. If a task throws,
/// those not yet started are left out and the error is passed on.
void parallel_tasks(std::size_t count, const std::function<void(std::size_t)>& task);

}  // namespace cubefold
