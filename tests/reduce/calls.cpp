// What an embedder relies on: repeatable bits, its own workspace, streams and threads, and the strategies.
#include "reduce/plans.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/trial.h"

#include <doctest/doctest.h>

#include <thread>

namespace cubefold::test {
namespace {

TEST_SUITE_BEGIN("device");

const Case rows{{"sum"}, {f32, {3, 2064}}, {.axes = Axes{1}}};
const Case columns{{"sum"}, {f32, {263, 48}}, {.axes = Axes{0}}};

TEST_CASE("one call reduces, in the types of its tensors") {
  const std::vector<float> x{1, 5, 3, 9, 4, 6};
  const Memory memory(device(), std::span(x));
  const Tensor input{memory.data(), {f32, {2, 3}}};
  DeviceTensor values = DeviceTensor::output({f64, {2}});
  DeviceTensor indices = DeviceTensor::output({i32, {2}});

  reduce(device(), ops::sum(), input, values.tensor(), {.axes = Axes{1}});
  values.download();
  CHECK(values.values() == std::vector<double>{9, 19});

  const std::array outputs{values.tensor(), indices.tensor()};
  reduce(device(), ops::max_with_index(), {&input, 1}, outputs, {.axes = Axes{-1}});
  values.download();
  indices.download();
  CHECK(values.values() == std::vector<double>{5, 9});
  CHECK(indices.values() == std::vector<double>{1, 0});
}

TEST_CASE("calls that differ only in strides or axes are told apart") {
  const std::vector<float> x{1, 2, 3, 4};
  const Memory memory(device(), std::span(x));
  DeviceTensor y = DeviceTensor::output({f32, {2}});
  const auto sums = [&](const Extents& strides, int axis) {
    reduce(device(), ops::sum(), {memory.data(), {f32, {2, 2}, strides}}, y.tensor(), {.axes = Axes{axis}});
    y.download();
    return y.values();
  };
  CHECK(sums({2, 1}, 1) == std::vector<double>{3, 7});
  CHECK(sums({1, 2}, 1) == std::vector<double>{4, 6});
  CHECK(sums({1, 2}, 0) == std::vector<double>{3, 7});
}

TEST_CASE("preparing compiles nothing, and neither does a second run") {
  const Case c{{"prod"}, {u16, {7, 100}}, {.axes = Axes{1}, .output_type = u16}};
  Trial trial(c);
  const std::size_t at_first = device().compile_count();
  const Reduction reduction(device(), request_of(c));
  CHECK(device().compile_count() == at_first);
  trial.check(reduction);
  const std::size_t after_one = device().compile_count();
  trial.check(reduction);
  trial.check("inferred");
  CHECK(device().compile_count() == after_one);
}

TEST_CASE("a plan gives the same bits every time, and the last cube those of a chained launch") {
  int last_cube_plans = 0;
  for (const Case& c : {rows, columns}) {
    Trial trial(c);
    for (const std::string& strategy : strategies_of(c)) {
      if (strategy.find("-atomic") != std::string::npos) continue;
      INFO(strategy);
      trial.check(strategy);
      const Bytes first = trial.output().bytes();
      trial.check(strategy);
      CHECK(trial.output().bytes() == first);
      if (!strategy.ends_with("-last")) continue;
      ++last_cube_plans;
      trial.check(strategy.substr(0, strategy.rfind('-')) + "-chained");
      CHECK(trial.output().bytes() == first);
    }
  }
  if (device().info().target.is_gpu()) CHECK(last_cube_plans > 0);
}

TEST_CASE("the caller's workspace may be dirty, and is not overrun") {
  for (const Case& c : {rows, columns}) {
    Trial trial(c);
    for (const std::string& plan : split_plans_of(c)) {
      INFO(plan);
      const Reduction reduction(device(), request_of(c, plan));
      const std::size_t bytes = reduction.workspace_bytes();
      DeviceTensor workspace = DeviceTensor::output({u8, {static_cast<std::int64_t>(bytes)}}, 16);
      trial.check(reduction, {}, {workspace.data(), bytes});
      device().fill(workspace.data(), 0xFF, bytes);
      trial.check(reduction, {}, {workspace.data(), bytes});
      workspace.download();
      CHECK(workspace.gaps_are_untouched());
    }
  }
}

TEST_CASE("threads share a reduction, each on its own stream or all on one") {
  for (const bool own_streams : {true, false}) {
    // A request that no other test makes, so that the threads also race to compile it.
    const Case c{{"argmin"}, {own_streams ? u16 : u32, {2, 5003}}, {.axes = Axes{1}, .index_type = u64}};
    std::vector<Reduction> reductions{Reduction(device(), request_of(c))};
    const std::vector<std::string> plans = split_plans_of(c);
    for (std::size_t i = 0; i < std::min<std::size_t>(plans.size(), 2); ++i)
      reductions.emplace_back(device(), request_of(c, plans[i]));

    std::vector<std::jthread> threads;
    for (std::uint64_t seed = 0; seed < 4; ++seed) {
      threads.emplace_back([&, seed] {
        Case mine = c;
        mine.seed = seed;
        Trial trial(mine);
        const Stream stream = own_streams ? device().create_stream() : Stream{};
        for (std::int64_t i = 0; i < scaled(200, 30, 6); ++i) trial.check(rotate(reductions, i), stream);
        if (own_streams) device().destroy_stream(stream);
      });
    }
  }
}

TEST_CASE("calls queued on two streams keep their order and their scratch apart") {
  constexpr int n = 5003;
  constexpr int calls = 8;
  const Case c{{"sum"}, {u8, {n}}};
  const std::array streams{device().create_stream(), device().create_stream()};
  const std::array inputs{Memory(device(), n), Memory(device(), n)};
  for (const std::string& plan : split_plans_of(c)) {
    if (!in_sample()) continue;
    INFO(plan);
    const Reduction reduction(device(), request_of(c, plan));
    DeviceTensor sums = DeviceTensor::output({u64, {calls}});
    std::vector<double> expected;
    for (std::uint8_t i = 0; i < calls; ++i) {
      device().fill(inputs[i % 2].data(), i, n, streams[i % 2]);
      reduction.run(inputs[i % 2].data(), static_cast<std::uint64_t*>(sums.data()) + i, streams[i % 2]);
      expected.push_back(i * n);
    }
    for (const Stream stream : streams) device().synchronize(stream);
    sums.download();
    CHECK(sums.values() == expected);
  }
  for (const Stream stream : streams) device().destroy_stream(stream);
}

/// Checks both one-shot strategies on a case that atomic adds can serve, or cannot.
void check_one_shot(const Case& c, bool is_served) {
  INFO(describe(c));
  Trial trial(c);
  for (const std::string cubes : {"1", "3", "40"}) {
    if (is_served) {
      trial.check("one-shot:" + cubes);
    } else {
      check_error(ErrorCode::Unsupported, {c.operation.name},
                  [&] { Reduction(device(), request_of(c, "one-shot:" + cubes)); });
    }
    trial.check("one-shot-or-chained:" + cubes);
  }
  const PlanName plan(Reduction(device(), request_of(c, "one-shot-or-chained:3")).plan());
  CHECK(plan.merge == (is_served ? "atomic" : "chained"));
  CHECK(plan.cubes == 3);
}

TEST_CASE("a one-shot sum needs the device's atomic, and its other form falls back") {
  check_one_shot({{"sum"}, {i32, {20'011}}}, true);
  const bool float_atomics = device().info().target.float_atomics;
  check_one_shot({{"sum"}, {f32, {20'011}}}, float_atomics);
  check_one_shot({{"sum"}, {f64, {20'011}}}, float_atomics);
  check_one_shot({{"sum"}, {f16, {20'011}}, {.output_type = f32}}, float_atomics);
}

TEST_CASE("one-shot serves only a sum whose output has its accumulation type") {
  check_one_shot({{"sum"}, {f16, {20'011}}}, false);
  check_one_shot({{"argmax"}, {f32, {20'011}}}, false);
}

TEST_CASE("floats are not added atomically unless that is asked for") {
  for (const std::int64_t n : {1 << 10, 1 << 20, 1 << 28})
    CHECK(PlanName(Reduction(device(), request_of({{"sum"}, {f32, {n}}})).plan()).merge != "atomic");
}

TEST_SUITE_END();

}  // namespace
}  // namespace cubefold::test
