// A program may name a plan. Each form of name that the docs of cubefold 0.1.0 describe still gives that
// plan.
#include <cubefold/reduce/reduce.h>

#include <doctest/doctest.h>

namespace cubefold::test {
namespace {

/// Of small whole numbers, whose sums are exact in any order.
std::vector<float> results(Request request, const std::string& strategy) {
  Device& sim = open_device("sim");
  request.options.strategy = strategy;
  const Reduction reduction(sim, request);
  if (strategy != "inferred" && !strategy.starts_with("one-shot")) CHECK(reduction.plan() == strategy);

  std::vector<float> values(element_count(request.inputs[0].shape));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * 37 % 1009);
  const Memory x(sim, std::span(values));
  const Memory y(sim, element_count(reduction.outputs()[0].shape) * sizeof(float));
  reduction.run(x.data(), y.data());
  return y.read<float>();
}

void check_plans(const Request& request, std::initializer_list<std::string> strategies) {
  const std::vector<float> due = results(request, "inferred");
  for (const std::string& strategy : strategies) {
    INFO(strategy);
    CHECK(results(request, strategy) == due);
  }
}

Request along(int axis, const Extents& shape, const Operation& operation = ops::sum()) {
  return {operation, {{f32, shape}}, {.axes = Axes{axis}}};
}

Request in_segments(const Extents& shape) {
  return {ops::sum(), {{f32, shape}}, {.segments = Segments{Segments::Form::Size, 10}}};
}

}  // namespace

TEST_CASE("the released names of dense plans") {
  check_plans(along(0, {8192}),
              {"cube-parallel-t512-c512-v4-u8-s264-last", "cube-parallel-t64-c64-v4-u1-s4-chained",
               "cube-parallel-t256-c256-v4-u8-s32-atomic", "cube-parallel-t128-c128-v4-u8-wide", "one-shot:4",
               "one-shot-or-chained:4"});
  check_plans(along(1, {8, 512}), {"plane-parallel-t32-c128-v4-u2", "group-parallel-t8-c512-v4-u8"});
  check_plans(along(0, {512, 64}),
              {"cube-perpendicular-t32-c256-v4-u8", "unit-perpendicular-t1-c32-v1-u4-r2"});
  check_plans(along(1, {1024, 3}), {"unit-packedrows-t1-c256-v4-u1"});
  check_plans(along(0, {1024, 3}), {"cube-packedcolumns-t256-c256-v4-u2"});
}

TEST_CASE("the released names of top-k's plans") {
  check_plans(along(1, {8, 512}, ops::topk(4)),
              {"tournament-c256-v4", "select-c32-v4-u2-g1", "plane-parallel-t32-c128-v4-u2"});
  check_plans(along(1, {2, 8192}, ops::topk(4)), {"select-c128-v4-u2-g16", "radix-c128-v4-u2-s16"});
}

TEST_CASE("the released names of plans for segments") {
  check_plans(in_segments({8192}),
              {"segments-parallel-t4-c128-v4-u8-g32-r1-s32", "segments-parallel-t32-c128-v4-u4-g1-r16-s4"});
  check_plans(in_segments({512, 64}), {"segments-perpendicular-t8-c128-v2-u4-g32-r1-s24"});
  check_plans(in_segments({1024, 3}), {"segments-packedcolumns-t4-c128-v1-u2-g32-r1-s64"});
}

}  // namespace cubefold::test
