// Results near the ends of a type's range, and where the output's type is not the input's.
#include "reduce/by_hand.h"
#include "reduce/plans.h"
#include "reduce/segment_cases.h"
#include "support/devices.h"
#include "support/trial.h"

#include <doctest/doctest.h>

#include <cfloat>
#include <cmath>

namespace cubefold::test {
namespace {

TEST_SUITE_BEGIN("device");

constexpr double factorial_of_25 = 1.5511210043330986e25;

double from_one(std::int64_t i) { return counting(i + 1); }

TEST_CASE("integers that are reduced into a float are counted as floats") {
  check_gives({{"prod"}, {i32, {25}}, {.output_type = f64}}, from_one, {factorial_of_25}, 1e-14);
  check_gives({{"prod"}, {u8, {25}}, {.output_type = f32}}, from_one, {factorial_of_25}, 1e-7);
  for (const Named& sum : {Named{"sum"}, Named{"nansum"}, Named{"sum", {.reproducible = true}}})
    check_gives({sum, {i64, {4}}, {.output_type = f64}}, all(0x1p62), {0x1p64});
}

TEST_CASE("states of integers finish as floats or as integers") {
  const DeviceTensor x = DeviceTensor::input({i64, {5, 5}}, 0, [](std::int64_t i) { return i + 1; });
  const auto finished = [&](const Operation& operation, Type output) {
    const std::vector<DeviceTensor> states = launch(to_states(operation), {x.tensor()}, {.axes = Axes{1}});
    return launch(finish_states(operation, {i64}), {states[0].tensor()}, {.output_type = output})[0]
        .values()[0];
  };
  CHECK(finished(ops::prod(), f64) == doctest::Approx(factorial_of_25).epsilon(1e-14));
  CHECK(finished(ops::prod(), i64) == 7034535277573963776.0);
  CHECK(finished(ops::mean(), i32) == 13);
  CHECK(finished(ops::mean(), f32) == 13);
}

TEST_CASE("on request, elements are converted before they are added") {
  const DeviceTensor x =
      DeviceTensor::input({f32, {2}}, 0, [](std::int64_t i) { return encode(f32, i == 0 ? 2.5 : -0.75); });
  const auto result = [&](const Operation& operation, Type output, bool converts) {
    return launch(operation, {x.tensor()}, {.output_type = output, .convert_elements = converts})[0]
        .values()[0];
  };
  for (const Operation& sum : {ops::sum(), ops::nansum(), ops::reproducible_sum()}) {
    CHECK(result(sum, i32, false) == 1);
    CHECK(result(sum, i32, true) == 2);
    CHECK(result(sum, f64, true) == 1.75);
  }
  CHECK(result(ops::prod(), i8, false) == -1);
  CHECK(result(ops::prod(), i8, true) == 0);
  CHECK(result(ops::prod(), boolean, true) == 1);
}

TEST_CASE("a product is 0, infinite or NaN only if the exact one is") {
  check_gives({{"prod"}, {f32, {64}}}, counting, {0});
  check_gives({{"prod"}, {f32, {100}}}, listed({10, 0.1}), {1}, 1e-5);
  check_gives({{"prod"}, {f32, {3000}}}, all(0x1p-149, {{2999, inf}}), {inf});
  check_gives({{"prod"}, {f32, {3000}}}, all(FLT_MAX, {{7, 0}, {2999, inf}}), {nan});
  check_gives({{"prod"}, {f32, {3000}}}, [](std::int64_t i) { return i < 1000 ? 0x1p-148 : 0x1p74; }, {1});
  check_gives({{"prod"}, {f64, {3000}}}, listed({0x1p-1074, 0x1p1023, -0x1p51}), {1});
  check_gives({{"prod"}, {f32, {3}}}, listed({0x3p-100, 0x1p-100, 0x1p51}), {0x3p-149});
  // Its exponent is 2^32.
  check_gives({{"prod"}, {f32, {1 << 26}, {0}}}, all(0x1p64), {inf});
}

TEST_CASE("a deviation neither overflows nor underflows where it fits") {
  for (const double size : {4e18, 3e-25, 3e38, 0x1p-149})
    check_gives({{"std"}, {f32, {64}}}, listed({size, -size}), {size}, 1e-6);
  for (const double size : {1e308, 1e-300})
    check_gives({{"std"}, {f64, {64}}}, listed({size, -size}), {size}, 1e-14);
  const Data first_row = [](std::int64_t i) { return i < 32 ? 1e19 : 0; };
  check_gives({{"var"}, {f32, {8, 32}}, {.axes = Axes{0}}}, first_row, Numbers(32, 1.09375e37), 1e-6);
  check_gives({{"var"}, {f32, {64}}}, all(0, {{0, -FLT_MAX}}), {inf});
  check_gives({{"var"}, {f32, {3000}}}, all(FLT_MAX), {0});
}

/// The reference allows 1e-5 of the exact value, and 1e-13 in f64.
TEST_CASE("a large mean costs a variance none of its digits") {
  Random random(1);
  Numbers deviations(200);  // in quarters, which is the spacing of floats at these means
  for (double& x : deviations) x = std::round(2 * random.real()) / 4;
  double sum = 0, squares = 0;
  for (const double x : deviations) {
    sum += x;
    squares += x * x;
  }
  const Numbers expected(3, (squares - sum * sum / 200) / 200);
  for (const Type type : {f32, f64}) {
    const double mean = type == f32 ? 3e6 : 2e15;
    const Data rows = [&](std::int64_t i) { return mean + rotate(deviations, i); };
    const Data columns = [&](std::int64_t i) { return rows(i / 3); };
    check_gives({{"var"}, {type, {3, 200}}, {.axes = Axes{1}}}, rows, expected, 1e-5);
    check_gives({{"var"}, {type, {200, 3}}, {.axes = Axes{0}}}, columns, expected, 1e-5);
  }
}

TEST_CASE("a variance is accurate whatever the mean, and wherever an outlier lies") {
  Random random(1);
  Numbers noise(10'007);
  for (double& x : noise) x = random.real();
  const std::int64_t length = scaled(1 << 22, 1 << 19, 6000);
  for (const Type type : {f32, f64}) {
    const double mean = type == f32 ? 3e6 : 2e15;
    const Data noisy = [&](std::int64_t i) { return mean + 0.43 * rotate(noise, i); };
    const Data outlier = [&](std::int64_t i) {
      return i == 0 ? 0 : mean + (i > length / 2 ? 1000 : 0) + rotate(noise, i);
    };
    check_everywhere(
        {.operation = {"var"}, .input = {type, {20, 200}}, .options = {.axes = Axes{1}}, .data = noisy});
    check_everywhere({.operation = {"var"}, .input = {type, {length}}, .data = outlier});
    check_everywhere(cut({.operation = {"std"}, .input = {type, {3001}}, .data = noisy}));
  }
}

TEST_CASE("an empty segment gives the end of the output's type") {
  const auto check = [](const Named& operation, Type input, Type output, const Numbers& expected) {
    check_gives(cut_at({operation, {input, {2}}, {.output_type = output}}, {0, 0, 2}), from_one, expected);
  };
  check({"min"}, i32, i8, {127, 1});
  check({"max"}, u8, i32, {INT32_MIN, 2});
  check({"nanmax"}, i16, f32, {-inf, 2});
  check({"topk", {.k = 3}}, i64, i8, {-128, -128, -128, 2, 1, -128});
}

TEST_SUITE_END();

}  // namespace
}  // namespace cubefold::test
