// fp8 tensors, which an operation reads into f32 and writes from it. routines.cpp has every instruction on
// them.
#include <cubefold/reduce/check.h>

#include "reduce/by_hand.h"
#include "reduce/plans.h"
#include "reduce/segment_cases.h"
#include "support/errors.h"
#include "support/trial.h"

#include <doctest/doctest.h>

namespace cubefold::test {
namespace {

constexpr std::array fp8_types{f8e4m3, f8e5m2};

DeviceTensor tensor_of(Type type, const Numbers& values) {
  return DeviceTensor::input({type, {std::ssize(values)}}, 0,
                             [&](std::int64_t i) { return encode(type, values.at(i)); });
}

void check_output(const std::vector<DeviceTensor>& outputs, Type type, const Numbers& values) {
  CHECK(outputs.at(0).tensor().spec.type == type);
  CHECK(outputs.at(0).values() == values);
}

const Options inferred{.strategy = "inferred"};

TEST_CASE("an instruction passes its check on fp8") {
  for (const Type type : fp8_types) {
    for (const Operation& operation : {ops::max_with_index(), ops::logsumexp()}) {
      const CheckReport report = check(operation, {type});
      CHECK_MESSAGE(report.ok(), report.failure);
    }
  }
}

TEST_SUITE_BEGIN("device");

TEST_CASE("an fp8 output saturates, unless its type has infinities") {
  const Data data = listed({600, -1000, 20, 1e6, -inf, nan});
  const auto cast_to = [](Type type) {
    return Case{{"sum"}, {f32, {6, 1}}, {.axes = Axes{1}, .output_type = type}};
  };
  check_gives(cast_to(f8e4m3), data, {448, -448, 20, 448, -448, nan});
  check_gives(cast_to(f8e5m2), data, {640, -1024, 20, inf, -inf, nan});
}

TEST_CASE("fp8 is summed in f32, and rounded only if the output is fp8") {
  for (const Type type : fp8_types) {
    check_gives({{"sum"}, {type, {5001}}}, all(448), {448 * 5001});
    check_gives({{"mean"}, {type, {5001}}, {.output_type = type}}, all(448), {448});
    check_error(ErrorCode::Invalid, {to_string(type), "for storage"},
                [&] { launch(ops::sum(), {tensor_of(type, {1}).tensor()}, {.accumulation_type = type}); });
  }
}

TEST_CASE("top-k of fp8 is right under each of its routines") {
  std::size_t turn = 0;
  for (const Type type : fp8_types) {
    for (const auto& [k, extent] : {std::pair(5, 61), std::pair(40, 20'001), std::pair(2100, 5004)}) {
      const Case c{.operation = {"topk", {.k = k, .smallest = turn % 2 == 1, .with_indices = true}},
                   .input = {type, {2, extent}},
                   .pattern = turn++ % 3 == 2 ? Pattern::Special : Pattern::Random};
      Trial trial(c);
      const std::vector<std::string> plans = topk_plans_of(c);
      REQUIRE_FALSE(plans.empty());
      for (const std::string& plan : plans) trial.check(plan);
    }
  }
}

TEST_CASE("segments of fp8 are right, and an empty one gives the end of the type") {
  for (const Type type : fp8_types) {
    check_everywhere(cut({{"sum"}, {type, {3001}}}));
    check_everywhere(cut({{"max", {.with_indices = true}}, {type, {701, 3}}}, Form::Bounds, i32));
    check_gives(cut_at({{"max"}, {type, {2}}}, {0, 0, 2}), listed({3, 5}), {type == f8e4m3 ? -448 : -inf, 5});
  }
}

TEST_CASE("fused functions get fp8 as f32, and may give fp8") {
  const DeviceTensor a = tensor_of(f8e4m3, {448, -3, 0.5}), b = tensor_of(f8e5m2, {4096, 2, 0.25});
  const Operation dot = fuse_read(ops::sum(), 2, [](const Values& x) { return x[0] * x[1]; });
  check_output(launch(dot, {a.tensor(), b.tensor()}, inferred), f32, {448 * 4096 - 6 + 0.125});

  const Operation rounded = fuse_read(ops::min(), 1, [](const Values& x) { return cast(f8e5m2, x[0] * 3); });
  check_output(launch(rounded, {a.tensor()}, inferred), f8e5m2, {-8});

  const Operation scaled = fuse_write(
      ops::sum(), {.extras = 1},
      [](const Values& sums, const Values& extras) { return Values{cast(f8e4m3, sums[0] / extras[0])}; });
  check_output(launch(scaled, {b.tensor(), tensor_of(f8e4m3, {128}).tensor()}, inferred), f8e4m3, {32});
}

TEST_CASE("the states of fp8 elements finish as the elements would") {
  const DeviceTensor x = tensor_of(f8e4m3, {448, -3, 448});
  const auto by_states = [&](const Operation& operation) {
    const std::vector<DeviceTensor> states = launch(to_states(operation), {x.tensor()}, inferred);
    return launch(finish_states(operation, {f8e4m3}), {states[0].tensor()}, inferred);
  };
  check_output(by_states(ops::sum()), f32, {893});
  check_output(by_states(ops::min()), f8e4m3, {-3});
}

TEST_SUITE_END();

}  // namespace
}  // namespace cubefold::test
