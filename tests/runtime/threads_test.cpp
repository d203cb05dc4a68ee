#include <cubefold/runtime/threads.h>

#include <doctest/doctest.h>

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

}  // namespace cubefold::test
