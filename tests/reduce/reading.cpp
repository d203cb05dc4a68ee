// The ways of reading that only some sizes, alignments and layouts call for.
#include <cubefold/reduce/explain.h>

#include "reduce/plans.h"
#include "support/devices.h"
#include "support/trial.h"

#include <doctest/doctest.h>

#include <algorithm>

namespace cubefold::test {
namespace {

const std::vector<Named> operations{{"sum"}, {"argmax"}, {"var"},    {"min", {.with_indices = true}},
                                    {"all"}, {"prod"},   {"nanmean"}};

/// The name of a plan for the test device, whose cubes have one unit on the CPU.
std::string plan(const std::string& lines, int team, const std::string& rest) {
  const bool is_gpu = device().info().target.is_gpu();
  return "unit-" + lines + "-t" + std::to_string(is_gpu ? team : 1) + (is_gpu ? "-c128-" : "-c1-") + rest;
}

/// Whether the case's kernel, for aligned data on a GPU, takes a parameter of that name.
bool takes(const Case& c, const std::string& strategy, const std::string& parameter) {
  const Kernel kernel = explain(device().info(), request_of(c, strategy)).kernels.at(0);
  return std::ranges::count(kernel.parameters, parameter) > 0;
}

TEST_SUITE_BEGIN("device");

TEST_CASE("narrow lines are right at every misalignment, up to both ends of the tensor") {
  struct Way {
    Extents shape;
    Axes axes;
    std::string strategy;
  };
  const std::vector<Way> ways{{{19, 37}, {0}, plan("perpendicular", 4, "v16-u2")},
                              {{19, 37}, {0}, plan("perpendicular", 1, "v4-u4")},
                              {{19, 37}, {1}, plan("parallel", 2, "v8-u2")},
                              {{5, 3, 49}, {0, 2}, plan("parallel", 4, "v8-u2")},
                              {{3, 2, 523}, {0, 2}, plan("parallel", 32, "v8-u2")},
                              {{3, 43, 7}, {0, 2}, plan("packedrows", 1, "v4-u1")},
                              {{41, 29}, {1}, plan("packedrows", 1, "v1-u1")},
                              {{3, 43, 3}, {1}, plan("packedcolumns", 2, "v4-u2")}};
  std::size_t turn = 0;
  for (const Way& way : ways) {
    for (const Type type : {u8, f16, boolean}) {
      Case c{rotate(operations, ++turn), {type, way.shape}, {.axes = way.axes}};
      CHECK(takes(c, way.strategy, "input0_bits") == device().info().target.is_gpu());
      for (c.misalignment = 0; c.misalignment < 16 / type.bytes();
           c.misalignment += static_cast<int>(scaled(3, 5, 1)))
        Trial(c).check(way.strategy);
    }
  }
}

TEST_CASE("the ends of many long runs are right, split or not") {
  for (const Named& operation : operations) {
    const Case c{operation, {bf16, {70, 2, 515}}, {.axes = Axes{0, 2}}};
    Trial trial(c);
    CHECK(takes(c, plan("parallel", 1, "v8-u2"), "runs") == device().info().target.is_gpu());
    trial.check(plan("parallel", 1, "v8-u2"));
    trial.check(plan("parallel", 32, "v8-u4-s7-last"));
  }
}

TEST_CASE("transposed outputs are right in bands of any height") {
  std::size_t turn = 0;
  for (const std::int64_t rows : {2, 11, 16, 37}) {
    for (const char* rest : {"v4-u3-g8", "v1-u3-g3-r2"}) {
      const Case c{rotate(operations, ++turn), {f16, {45, 3, rows}, {1, 45, 135}}, {.axes = Axes{1}}};
      CHECK(takes(c, plan("perpendicular", 1, rest), "band_height"));
      Trial(c).check(plan("perpendicular", 1, rest));
    }
  }
}

TEST_CASE("a CPU's streams are right, of tiles and of cubes") {
  std::size_t turn = 0;
  for (const Extents& shape : {Extents{1, 5003}, {5, 4100}, {1031, 21}}) {
    for (const char* rest : {"v4-u3-g4", "v4-u1-g3-r2", "v8-u2-g5-s10-chained"}) {
      const std::string strategy = plan("parallel", 1, rest);
      Case c{{"sum"}, {f32, shape}, {.axes = Axes{1}}};
      CHECK(takes(c, strategy, "stream_length") == !device().info().target.is_gpu());
      Trial(c).check(strategy);
      c.operation = rotate(operations, ++turn);
      Trial(c).check(strategy);
    }
  }
}

TEST_CASE("a team's several rows are right, however many are left for the last") {
  std::size_t turn = 0;
  for (const char* rest : {"v4-u3-r2", "v16-u1-r8", "v2-u2-r16", "v1-u5-r3"}) {
    for (const std::int64_t rows : {1, 517})
      Trial({rotate(operations, ++turn), {f32, {rows, 21}}, {.axes = Axes{1}}})
          .check(plan("parallel", 2, rest));
  }
}

TEST_CASE("inputs that are large enough for tiles of their own are right") {
  std::size_t turn = 0;
  for (const auto& [shape, axes] : std::vector<std::pair<Extents, Axes>>{{{9, 8, 1024}, {0, 2}},
                                                                         {{64, 3, 4, 96}, {0, 2}},
                                                                         {{7, 10'001}, {0}},
                                                                         {{300, 250}, {0}},
                                                                         {{4'001, 19}, {1}}}) {
    const Case c{rotate(operations, ++turn), {f32, shape}, {.axes = axes}};
    const std::vector<std::string> plans = candidate_plans(device().info(), request_of(c, "fastest"));
    Trial trial(c);
    for (std::size_t i = 0; i < plans.size(); i += plans.size() / 3 + 1) trial.check(plans[i]);
  }
}

TEST_CASE("what is broadcast is read once, and counts as often as it stands") {
  for (const Named& operation : {Named{"sum"}, Named{"mean"}, Named{"var"}, Named{"logsumexp"},
                                 Named{"sum", {.reproducible = true}}}) {
    const Case c{operation, {f32, {5, 103, 6, 31}, {0, 0, 31, 1}}, {.axes = Axes{1, 3}}};
    CHECK(explain(device().info(), request_of(c))
              .details.find("counts 103 times, and each result is written 5 times") != std::string::npos);
    Trial trial(c);
    trial.check("inferred");
    trial.check(plan("parallel", 4, "v4-u2-s9-chained"));
    if (operation.name == "sum" && !operation.parameters.reproducible && device().info().target.float_atomics)
      trial.check(plan("parallel", 4, "v4-u2-s9-atomic"));
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace cubefold::test
