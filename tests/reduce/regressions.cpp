// Inputs of kinds that other libraries got wrong, with their results worked out by hand.
#include "reduce/by_hand.h"
#include "reduce/plans.h"
#include "support/devices.h"
#include "support/trial.h"

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <random>

namespace cubefold::test {
namespace {

TEST_SUITE_BEGIN("device");

TEST_CASE("the first NaN wins") {
  check_gives({{"argmax"}, {f32, {4}}}, listed({2, nan, 5, nan}), {1});
  check_gives({{"max"}, {f32, {4}}}, listed({2, nan, 5, nan}), {nan});
  const Data stretched = all(2, {{1300, nan}, {2500, 5}, {4999, nan}});
  check_gives({{"argmax"}, {f32, {5000}}}, stretched, {1300});
  check_gives({{"max"}, {f32, {5000}}}, stretched, {nan});
}

TEST_CASE("the lowest index wins a tie") {
  check_gives({{"argmax"}, {f32, {5000}}}, all(0, {{33, 7}, {4097, 7}}), {33});
}

TEST_CASE("an input of identities has its extremum at index 0") {
  for (const std::int64_t n : {70, 5000}) {
    check_gives({{"argmax"}, {f32, {n}}}, all(-inf), {0});
    check_gives({{"max"}, {f32, {n}}}, all(-inf), {-inf});
  }
  check_gives({{"min"}, {f32, {2}}}, all(inf), {inf});
}

TEST_CASE("f16 is accumulated in f32") {
  check_gives({{"mean"}, {f16, {2048}}}, all(100), {100});
  check_gives({{"sum"}, {f16, {5000, 8}}, {.axes = Axes{0}}}, all(1), Numbers(8, 5000));
}

TEST_CASE("a long float sum does not drift") {
  const Data tenths = all(0.1);
  check_everywhere(
      {.operation = {"sum"}, .input = {f32, {scaled(1 << 26, 1 << 22, 1 << 15)}, {0}}, .data = tenths});
  check_everywhere({.operation = {"sum"},
                    .input = {f32, {scaled(1 << 20, 1 << 20, 1 << 14), 4}},
                    .options = {.axes = Axes{0}},
                    .data = tenths});
}

TEST_CASE("permuted, reversed and overlapping inputs are read where they lie") {
  check_gives({{"mean"}, {f32, {2, 64, 2}, {64, 1, 128}}, {.axes = Axes{0, 1}}}, counting, {63.5, 191.5});

  Numbers slabs;
  for (const double sum : {4096, 2048, 0}) slabs.insert(slabs.end(), 8, sum);
  const auto slab = [](std::int64_t i) { return counting(i / (2048 * 8)); };
  check_gives({{"sum"}, {f32, {3, 2048, 8}, {-2048 * 8, 8, 1}}, {.axes = Axes{1}}}, slab, slabs);

  check_gives({{"sum"}, {f32, {3, 4}, {1, 1}}, {.axes = Axes{1}}}, listed({1, 2, 3, 4, 5, 6}), {10, 14, 18});
}

TEST_CASE("a vector may start at any element") {
  std::size_t turn = 0;
  for (const Type type : element_types) {
    Case c{.operation = {"sum"},
           .input = {type, {4098}},
           .options = {.output_type = type.is_float() ? f32 : i32},
           .data = all(1)};
    for (c.misalignment = 1; c.misalignment <= std::max(16 / type.bytes(), 3); ++c.misalignment) {
      Trial trial(c);
      trial.check(rotate(strategies_of(c), turn++));
      CHECK(trial.output().values() == Numbers{4098});
    }
  }
}

TEST_CASE("an output may be a column of something else") {
  const std::vector<float> x{1, 2, 3, 4};
  const Memory input(device(), std::span(x));
  Case c{{"sum"}, {f32, {2, 2}}, {.axes = Axes{1}}};
  c.output_layout = OutputLayout::Stepped;
  for (const std::string& strategy : strategies_of(c)) {
    INFO(strategy);
    const Memory output(device(), 4 * sizeof(float));
    device().fill(output.data(), 0, output.bytes());
    reduce(device(), ops::sum(), {input.data(), c.input},
           {static_cast<float*>(output.data()) + 1, {f32, {2}, {2}}},
           {.axes = Axes{1}, .strategy = strategy});
    CHECK(output.read<float>() == std::vector<float>{0, 3, 0, 7});
  }
}

TEST_CASE("empty rows sum to zero, and no rows give nothing") {
  check_gives({{"sum"}, {f32, {3, 0}}, {.axes = Axes{1}}}, all(1), {0, 0, 0});
  check_gives({{"max"}, {f32, {0, 5}}, {.axes = Axes{1}}}, all(1), {});
}

TEST_CASE("a negative NaN ranks first in top-k") {
  const Named top2{"topk", {.k = 2, .with_indices = true}};
  check_gives({top2, {f32, {3}}}, listed({2, -nan, 5}), {1, 2});
  check_gives({top2, {f32, {5001}}}, all(2, {{4000, -nan}, {70, 5}}), {4000, 70});
}

TEST_CASE("top-k is sorted at a k that is no power of two") {
  check_gives({{"argtopk", {.k = 5}}, {i32, {7}}}, listed({3, 8, 1, 9, 4, 7, 2}), {3, 1, 5, 4, 0});
  Numbers descending;
  for (int i = 0; i < 13; ++i) descending.push_back(4095 - i);
  check_gives({{"topk", {.k = 13}}, {f32, {4096}}}, counting, descending);
  descending.clear();
  for (int i = 0; i < 300; ++i) descending.push_back(999 - i);
  check_gives({{"topk", {.k = 300}}, {f32, {1000}}}, counting, descending);
}

TEST_CASE("logsumexp survives a long run of -inf, and f16") {
  check_gives({{"logsumexp"}, {f32, {4097}}}, all(-inf, {{4096, 0}}), {0});
  check_gives({{"logsumexp"}, {f32, {4097}}}, all(-inf), {-inf});
  check_gives({{"logsumexp"}, {f32, {4097}}}, all(-inf, {{7, inf}, {4000, inf}}), {inf});
  Trial halves({.operation = {"logsumexp"}, .input = {f16, {70'000}}, .data = all(0)});
  halves.check("inferred");
  CHECK(halves.output().values() == Numbers{11.15625});
}

TEST_CASE("a variance is taken along the axis named, and does not cancel") {
  check_gives({{"var"}, {f32, {3, 2}, {1, 3}}, {.axes = Axes{-1}}}, listed({1, 2, 3, 3, 6, 11}), {1, 4, 16});
  check_gives({{"var", {.correction = 2}}, {f32, {3, 2}, {1, 3}}, {.axes = Axes{-1}}}, all(1),
              {nan, nan, nan});
  check_everywhere({.operation = {"var"}, .input = {f32, {5000}}, .data = [](std::int64_t i) {
                      return 1e4 + static_cast<double>(i % 7);
                    }});
}

TEST_CASE("an L2 norm neither overflows nor underflows") {
  for (const double unit : {0x1p100, 0x1p125, 0x1p-100, 0x1p-149})
    check_gives({{"l2norm"}, {f32, {5000}}}, all(0, {{3, 3 * unit}, {4500, -4 * unit}}), {5 * unit});
}

TEST_CASE("the further instructions have a result for no elements") {
  const std::map<std::string, double> results{
      {"any", 0},      {"all", 1},    {"count_nonzero", 0}, {"var", nan},  {"std", nan},
      {"l1norm", 0},   {"l2norm", 0}, {"logsumexp", -inf},  {"nansum", 0}, {"nanmean", nan},
      {"nanmax", nan}, {"sum", 0},    {"mean", nan}};
  for (const Named& operation : further_operations()) {
    if (!results.contains(operation.name)) continue;
    Trial trial({operation, {f32, {0}}});
    trial.check("inferred");
    CHECK_MESSAGE(fmt::to_string(std::abs(trial.output().values()[0])) ==
                      fmt::to_string(std::abs(results.at(operation.name))),
                  operation.name);
  }
}

TEST_CASE("a sum that cancels has one bit pattern") {
  const Case c{.operation = {"sum"},
               .input = {f32, {scaled(1 << 20, 1 << 18, 1 << 12)}},
               .data = [](std::int64_t i) { return rotate(std::array{1e8, 1.0, -1e8}, i); }};
  Trial trial(c);
  for (const std::string& strategy : strategies_of(c)) {
    if (strategy.find("-atomic") != std::string::npos) continue;
    INFO(strategy);
    const Reduction reduction(device(), request_of(c, strategy));
    trial.check(reduction);
    const Bytes first = trial.output().bytes();
    for (int i = 1; i < (strategy == "inferred" ? 100 : 3); ++i) {
      trial.check(reduction);
      CHECK(trial.output().bytes() == first);
    }
  }
}

/// Queues every call with no wait between them, so that a stale partial result or counter would show.
void check_moving_peak(const std::string& strategy, std::int64_t n, std::int64_t calls) {
  INFO(strategy);
  const Reduction reduction(device(), request_of({{"argmax"}, {f32, {n}}}, strategy));
  const Memory input(device(), n * sizeof(float));
  const Memory output(device(), calls * sizeof(std::int64_t));
  const Memory workspace(device(), reduction.workspace_bytes() + 16);
  device().fill(input.data(), 0, input.bytes());
  Random random(1);
  std::vector<std::int64_t> peaks;
  for (std::int64_t i = 0; i < calls; ++i) {
    float* const peak = static_cast<float*>(input.data()) + peaks.emplace_back(random.below(n));
    device().fill(peak, 0x40, sizeof(float));
    reduction.run(input.data(), static_cast<std::int64_t*>(output.data()) + i, {},
                  {workspace.data(), workspace.bytes()});
    device().fill(peak, 0, sizeof(float));
  }
  CHECK(output.read<std::int64_t>() == peaks);
}

TEST_CASE("a moving peak is always found, with the workspace reused") {
  check_moving_peak("inferred", scaled(1 << 24, 1 << 20, 1 << 15), scaled(100'000, 200, 10));
  const std::int64_t n = scaled(1 << 16, 1 << 16, 1 << 12);
  for (const std::string& plan : split_plans_of({{"argmax"}, {f32, {n}}}))
    if (in_sample()) check_moving_peak(plan, n, scaled(500, 50, 5));
}

TEST_CASE("row lengths 1 to 5,000 need few kernels") {
  constexpr int longest = 5000;
  constexpr int rows = 2;
  const Memory input(device(), rows * longest);
  const Memory output(device(), rows * sizeof(std::uint16_t));
  device().fill(input.data(), 1, input.bytes());
  const std::size_t compiled = device().compile_count();
  for (std::int64_t n = 1; n <= longest; n += n < 300 ? 1 : scaled(1, 1, 13)) {
    reduce(device(), ops::sum(), {input.data(), {u8, {rows, n}}}, {output.data(), {u16, {rows}}},
           {.axes = Axes{1}, .strategy = "inferred"});
    REQUIRE_MESSAGE(output.read<std::uint16_t>() == std::vector<std::uint16_t>(rows, n), "at length ", n);
  }
  CHECK(device().compile_count() - compiled <= 64);
}

TEST_SUITE_END();

TEST_CASE("a threaded sum on the CPU finishes in a forked child") {
  Device& cpu = open_device("cpu");
  const auto sums_right = [&](Type output_type) {
    const std::vector<std::uint8_t> ones(1 << 24, 1);
    std::uint64_t sum = 0;
    reduce(cpu, ops::sum(), {ones.data(), {u8, {std::ssize(ones)}}}, {&sum, {output_type, {}}});
    return sum == ones.size();
  };
  REQUIRE(sums_right(u64));
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    alarm(60);
    // The second sum has to be compiled here. Nothing may unwind into the child's copy of the test runner.
    [&]() noexcept { _exit(sums_right(u64) && sums_right(u32) ? 0 : 1); }();
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  CHECK(sums_right(u64));
}

}  // namespace
}  // namespace cubefold::test
