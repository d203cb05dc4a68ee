// CTest runs this suite in a process of its own, on GPUs alone.
#include <cubefold/autotune/cache.h>
#include <cubefold/reduce/explain.h>

#include "support/devices.h"
#include "support/errors.h"
#include "support/graph.h"
#include "support/programs.h"
#include "support/trial.h"

#include <doctest/doctest.h>

#include <future>

namespace cubefold::test {
namespace {

/// A first call of `operation`, with its memory, on another thread while this one captures.
void check_beside_capture(const Operation& operation, const std::string& strategy, bool is_blocking) {
  INFO("the captured stream blocks: ", is_blocking);
  const std::int64_t n = scaled(1 << 22, 0, 5000);
  const std::vector<float> ones(n, 1);
  const auto reduce_ones = [&] {
    const Stream own = device().create_stream();
    const Memory x(device(), n * sizeof(float)), y(device(), sizeof(float));
    device().upload(x.data(), ones.data(), x.bytes(), own);
    reduce(device(), operation, {x.data(), {f32, {n}}}, {y.data(), {f32, {}}}, {.strategy = strategy}, own);
    const float result = y.read<float>(own)[0];
    device().destroy_stream(own);
    return result;
  };

  const Memory number(device(), sizeof(std::uint32_t));
  const std::shared_ptr<const Program> program = device().load(number_kernel(7));
  Stream stream;
  call_driver("cuStreamCreate", "hipStreamCreateWithFlags", &stream.handle, is_blocking ? 0U : 1U);
  std::future<float> result;
  const Graph graph(stream, [&] {
    program->launch(1, std::array{number.argument()}, stream);
    result = std::async(std::launch::async, reduce_ones);
    result.wait();
  });
  CHECK(result.get() == n);
  device().fill(number.data(), 0, number.bytes(), stream);
  graph.replay();
  CHECK(number.read<std::uint32_t>(stream)[0] == 7);
  graph.destroy();
  device().destroy_stream(stream);
}

}  // namespace

TEST_CASE("a process's first call, inside a graph capture, gives a valid graph and tunes nothing" *
          doctest::test_suite("huge")) {
  constexpr std::int64_t n = 1 << 22;
  const std::vector<float> ones(n, 1);
  const Memory x(device(), std::span(ones));
  const Memory y(device(), sizeof(float));
  const Stream stream = device().create_stream();
  const auto sum = [&] {
    reduce(device(), ops::sum(), {x.data(), {f32, {n}}}, {y.data(), {f32, {}}}, {.strategy = "fastest"},
           stream);
  };

  const Graph graph(stream, sum);
  CHECK(list_cache().records.empty());

  const auto check = [&](const std::function<void()>& run) {
    device().fill(y.data(), 0xFF, y.bytes(), stream);
    run();
    CHECK(y.read<float>(stream)[0] == n);
  };
  const auto replay = [&] { graph.replay(); };
  check(replay);
  check(sum);
  CHECK(list_cache().records.size() == 1);
  check(replay);
  graph.destroy();
  device().destroy_stream(stream);
}

TEST_CASE("a replayed graph defers its error to whichever stream is waited for" *
          doctest::test_suite("huge")) {
  const std::vector<float> ones(1000, 1);
  const std::vector<int> bad{0, 500, 100, 1000};
  const Memory x(device(), std::span(ones)), offsets(device(), std::span(bad)),
      y(device(), 3 * sizeof(float));
  const Stream stream = device().create_stream();
  const Graph graph(stream, [&] {
    reduce(device(), ops::sum(),
           std::array{Tensor{x.data(), {f32, {1000}}}, Tensor{offsets.data(), {i32, {4}}}},
           std::array{Tensor{y.data(), {f32, {3}}}}, {.segments = Segments{}}, stream);
  });
  for (const Stream waited : {stream, Stream{}}) {
    graph.replay();
    device().wait(stream);
    check_error(ErrorCode::Invalid, {"offsets[2] is 100"}, [&] { device().synchronize(waited); });
  }
  graph.destroy();
  device().destroy_stream(stream);
}

TEST_CASE("top-k's and the segments' routines can be captured in a graph" * doctest::test_suite("huge")) {
  const auto top = [](std::int64_t k, std::int64_t extent) {
    return Case{{"topk", {.k = k, .with_indices = true}}, {f32, {3, extent}}};
  };
  const auto sums = [](Segments::Form form, const std::vector<Extents>& bounds) {
    return Case{.operation = {"sum"},
                .input = {f32, {100'000}},
                .options = {.segments = Segments{form}},
                .bounds = bounds};
  };
  const Stream stream = device().create_stream();
  for (const Case& c : {top(40, 1000), top(9000, 100'000), sums(Segments::Form::Offsets, {{0, 3, 3, 99'000}}),
                        sums(Segments::Form::Bounds, {{7, 0}, {100'000, 9}})}) {
    Trial trial(c);
    device().synchronize();
    trial.perform = [&](const std::function<void()>& run) {
      const Graph graph(stream, run);
      graph.replay();
      graph.replay();
      graph.destroy();
    };
    for (const std::string& plan : routine_plans(device().info(), request_of(c))) trial.check(plan, stream);
  }
  device().destroy_stream(stream);
}

TEST_CASE("a first call leaves another thread's capture alone" * doctest::test_suite("huge")) {
  check_beside_capture(ops::reproducible_sum(), "inferred", false);
}

TEST_CASE("tuning leaves another thread's capture alone" * doctest::test_suite("huge")) {
  const std::size_t records = list_cache().records.size();
  check_beside_capture(ops::l1norm(), "fastest", false);
  check_beside_capture(ops::nansum(), "fastest", true);
  CHECK(list_cache().records.size() == records + 2);
}

TEST_CASE("a graph's kernels stay loaded when the cache lets go of them" * doctest::test_suite("huge")) {
  const Memory number(device(), sizeof(std::uint32_t));
  const Stream stream = device().create_stream();
  const auto launch = [&](std::uint32_t value) {
    const std::shared_ptr<const Program> program = device().load(number_kernel(value));
    program->launch(1, std::array{number.argument()}, stream);
    return std::weak_ptr(program);
  };
  std::weak_ptr<const Program> captured;
  const Graph graph(stream, [&] { captured = launch(8); });
  const std::weak_ptr<const Program> plain = launch(9);
  CHECK(number.read<std::uint32_t>(stream)[0] == 9);

  evict_programs(device());
  CHECK(plain.expired());
  REQUIRE_FALSE(captured.expired());
  graph.replay();
  CHECK(number.read<std::uint32_t>(stream)[0] == 8);
  graph.destroy();
  device().destroy_stream(stream);
}

}  // namespace cubefold::test
