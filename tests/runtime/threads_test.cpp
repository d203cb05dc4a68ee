#include <cubefold/runtime/threads.h>

#include "support/children.h"

#include <doctest/doctest.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <ctime>
#include <thread>

namespace cubefold::test {

TEST_CASE("each task runs once, and the first on the calling thread") {
  for (const std::size_t count : {0, 1, 2, 100}) {
    std::vector<int> runs(count);
    parallel_tasks(count, [&, caller = std::this_thread::get_id()](std::size_t i) {
      ++runs[i];
      if (i == 0) CHECK((std::this_thread::get_id() == caller));
    });
    CHECK(runs == std::vector(count, 1));
  }
}

TEST_CASE("after a call that long waited for a thread, the threads do not spin between calls") {
  if (thread_count() == 1) return;
  using std::chrono_literals::operator""ms;
  std::atomic<bool> is_held_up = false;
  parallel_ranges(2, 1, [&, caller = std::this_thread::get_id()](std::size_t, std::size_t) {
    if (std::this_thread::get_id() == caller) return is_held_up.wait(false);
    is_held_up = true;
    is_held_up.notify_one();
    std::this_thread::sleep_for(1000ms);
  });
  parallel_ranges(2, 1, [](std::size_t, std::size_t) {});
  std::this_thread::sleep_for(1ms);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(200ms);
  CHECK(std::clock() - before < thread_count() * CLOCKS_PER_SEC / 1000);
}

TEST_CASE("a forked child that can start no threads does the work by itself") {
  const pid_t child = start_child([] {
    alarm(60);  // waiting for them fails
    pthread_attr_t no_room_for_a_stack;
    pthread_attr_init(&no_room_for_a_stack);
    pthread_attr_setstacksize(&no_room_for_a_stack, std::size_t{1} << 60);
    pthread_setattr_default_np(&no_room_for_a_stack);
    std::atomic<std::size_t> done = 0;
    parallel_ranges(100, 1, [&](std::size_t first, std::size_t last) { done += last - first; });
    parallel_tasks(100, [&](std::size_t) { ++done; });
    return done == 200;
  });
  CHECK(finish_child(child) == 0);
}

}  // namespace cubefold::test
