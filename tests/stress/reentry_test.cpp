// Calls from places where a thread's own variables are in use, or are gone.
#include <cubefold/reduce/reduce.h>

#include <doctest/doctest.h>

#include <thread>

namespace cubefold::test {
namespace {

/// Whether rows of ones add up to their length, in host memory.
bool sums_rows(Device& device, std::int64_t rows, std::int64_t length) {
  const std::vector<float> ones(rows * length, 1);
  std::vector<float> sums(rows);
  reduce(device, ops::sum(), {ones.data(), {f32, {rows, length}}}, {sums.data(), {f32, {rows}}},
         {.axes = Axes{1}});
  return sums == std::vector<float>(rows, length);
}

TEST_CASE("a host's thread pool may run another reduction while it waits for one") {
  int nested = 0;
  const auto stealing = [&](std::size_t count, const std::function<void(std::size_t)>& task) {
    for (std::size_t i = 0; i < count; ++i) {
      CHECK(sums_rows(open_device("cpu"), 3, 100 + 16 * nested++));
      task(i);
    }
  };
  CHECK(sums_rows(open_device("cpu", {.parallel_for = stealing, .threads = 4}), 512, 1024));
  CHECK(nested > 0);
}

TEST_CASE("a destructor may reduce as its thread ends") {
  struct Farewell {
    Device& device;
    bool& is_right;
    ~Farewell() { is_right = sums_rows(device, 3, 100); }
  };
  for (const char* name : {"cpu", "sim"}) {
    bool at_first = false, at_last = false;
    std::thread([&] {
      thread_local const Farewell made_first_and_so_destroyed_last{open_device(name), at_last};
      at_first = sums_rows(open_device(name), 3, 100);
    }).join();
    CHECK((at_first && at_last));
  }
}

}  // namespace
}  // namespace cubefold::test
