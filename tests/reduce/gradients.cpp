// Derivatives of fused functions against finite differences in f64.
#include <cubefold/ir/math.h>
#include <cubefold/reduce/explain.h>

#include "reduce/fused_call.h"
#include "support/devices.h"

#include <doctest/doctest.h>

#include <numeric>

namespace cubefold::test {
namespace {

TEST_SUITE_BEGIN("device");

/// The backward call, given what the forward one saves.
FusedCall with_saved_outputs(FusedCall forward, FusedCall backward) {
  const std::size_t first = forward.request.operation.outputs();
  forward.request.operation = saving(forward.request.operation);
  backward.request.operation = derivative(forward.request.operation);
  const std::vector<TensorSpec> specs = Reduction(device(), forward.request).outputs();
  const std::vector<Numbers> outputs = forward.run();
  for (std::size_t i = first; i < specs.size(); ++i)
    backward.with(specs[i], [saved = outputs[i]](std::int64_t at) { return saved.at(at); });
  return backward;
}

/// Moves each of the first `variables` inputs in a direction of its own, and holds the change in the outputs
/// to what the gradient foretells. Every routine must give that gradient. The inputs are contiguous.
void check_gradients(const FusedCall& forward, std::size_t variables, bool tries_every_routine = false) {
  INFO(forward.request.operation.name(), " ", shape_text(forward.request.inputs[0].shape));
  FusedCall backward = forward;
  backward.request.operation = derivative(forward.request.operation);
  const Reduction prepared(device(), forward.request);
  for (const TensorSpec& output : prepared.outputs()) backward.with(output);
  const std::vector<Numbers> inputs = backward.inputs(), gradients = backward.run();
  REQUIRE(gradients.size() == variables);

  constexpr double step = 1e-6;
  for (std::size_t input = 0; input < variables; ++input) {
    const Data direction = scattered(100 + input);
    const auto moved = [&](double by) {
      FusedCall call = forward;
      call.data[input] = [&](std::int64_t i) { return forward.data[input](i) + by * direction(i); };
      double sum = 0;
      for (std::size_t i = forward.data.size(); const Numbers& output : call.run())
        sum = std::inner_product(output.begin(), output.end(), inputs[i++].begin(), sum);
      return sum;
    };
    double foretold = 0;
    for (std::int64_t i = 0; const double gradient : gradients[input]) foretold += gradient * direction(i++);
    INFO("input ", input);
    check_close({foretold}, {(moved(step) - moved(-step)) / (2 * step)}, 1e-6);
  }
  for (const FusedCall& call : {backward, with_saved_outputs(forward, backward)}) {
    for (const std::string& plan :
         tries_every_routine ? call.routines() : std::vector<std::string>{"inferred"}) {
      INFO(plan, " with ", call.data.size(), " inputs");
      const std::vector<Numbers> given = call.run(plan);
      for (std::size_t i = 0; i < variables; ++i) check_close(given[i], gradients[i], 1e-11);
    }
  }
}

FusedCall call_of(const Operation& operation, const std::vector<Extents>& shapes,
                  const Options& options = {}) {
  FusedCall call{{operation, {}, options}};
  for (const Extents& shape : shapes) call.with({f64, shape});
  return call;
}

TEST_CASE("gradients: the built-in fused functions") {
  check_gradients(call_of(ops::softmax(), {{3, 37}}), 1);
  check_gradients(call_of(ops::log_softmax(), {{9, 5}}, {.axes = Axes{0}}), 1);
  check_gradients(call_of(ops::rms_norm({.weight = true, .residual = true}), {{5, 33}, {33}, {5, 33}}), 3);
  check_gradients(call_of(ops::layer_norm({true, true}), {{37, 24}, {24}, {24}}), 3, true);
  check_gradients(call_of(ops::layer_norm({true, true}), {{2, 41, 3}, {41}, {41}}, {.axes = Axes{1}}), 3);
  check_gradients(call_of(ops::group_norm(2, {true, true}), {{3, 6, 10}, {6}, {6}}), 3, true);
  // Its parts can lie within its channels.
  check_gradients(call_of(ops::group_norm(2, {true, true}), {{2, 4, 1000}, {4}, {4}}), 3, true);
  // Its groups lie side by side in memory, as those of channels-last data do.
  check_gradients(call_of(ops::layer_norm({true, true}), {{2, 37, 3, 5}, {1, 1, 3, 5}, {1, 1, 3, 5}},
                          {.axes = Axes{1, 3}}),
                  3, true);
  check_gradients(
      call_of(ops::cross_entropy(), {{3, 9}}, {.scalars = {-100, 0.2}}).with({i64, {3}}, listed({8, 0, 4})),
      1);
  FusedCall loss = call_of(ops::cross_entropy(true), {{4, 7, 2}}, {.scalars = {3, 0.2}});
  check_gradients(loss.with({i32, {4, 2}}, listed({0, 3, 6, 2, 5})).with({f64, {7}}), 1);
}

TEST_CASE("gradients: each operation and math function, and inputs that are broadcast in every way") {
  const Operation function = fuse("all", [](Value x, Value of_row, Value of_column, Value single) {
    const Value positive = abs(x) + 0.5;
    const Value powers = exp(x) + exp2(x) * expm1(x) + pow(positive, of_row) + fma(x, single, -of_column);
    const Value logarithms =
        log(positive) * log2(positive) / log1p(positive) + sqrt(positive) - rsqrt(positive);
    const Value shaped =
        tanh(x * of_column) + erf(x) + copysign(x + 3, of_column) + clamp(x, -1.01, 0.51) + round(x + 0.001);
    return select(x > 0.01, powers, logarithms) * fold(ops::mean(), shaped);
  });
  check_gradients(call_of(function, {{4, 9}, {4, 1}, {9}, {}}), 4);
}

TEST_CASE("gradients: each instruction that has one, by its own rule or because it only adds") {
  for (const Operation& operation :
       {ops::sum(), ops::max(), ops::min(), ops::maxabs(), ops::max_with_index(), ops::var(1), ops::stddev(),
        ops::logsumexp(), ops::l1norm(), ops::l2norm(), ops::nanmean()}) {
    const Operation function = fuse(operation.name(), [&](Value x) { return x * folds(operation, {x})[0]; });
    const auto apart = [](std::int64_t i) { return scattered(0)(i) + static_cast<double>(i + 1) / 4096; };
    check_gradients(FusedCall{{function, {}}}.with({f64, {3, 11}}, apart), 1);
  }
}

TEST_CASE("gradients: saved outputs spare a pass, and must come back as they were") {
  const Operation forward = saving(ops::layer_norm());
  const TensorSpec x{bf16, {4, 64}}, saved{f32, {4, 1}};
  CHECK(Reduction(device(), {forward, {x}, {.output_type = f16}}).outputs() ==
        std::vector<TensorSpec>{{f16, {4, 64}}, saved, saved, saved});
  const auto has_second_pass = [](const Request& request) {
    return explain(device().info(), request).details.find("pass 2") != std::string::npos;
  };
  CHECK(has_second_pass({derivative(ops::layer_norm()), {x, x}}));
  CHECK(!has_second_pass({derivative(forward), {x, x, saved, saved, saved}}));

  for (const TensorSpec& wrong : {TensorSpec{bf16, {4, 1}}, TensorSpec{f32, {4, 64}}}) {
    CHECK_THROWS_WITH(Reduction(device(), {derivative(forward), {x, x, saved, wrong, saved}}),
                      doctest::Contains("input 3 is a saved output"));
  }
  const FusedBody twice = [](const Operands& given) { return Values(2, given.inputs[0]); };
  CHECK_THROWS_WITH(fuse("f", {.outputs = {{.is_saved = true}, {}}}, twice), doctest::Contains("come after"));
  CHECK_THROWS_WITH(
      Reduction(device(), {saving(fuse("f", {.outputs = {{}, {.is_saved = true}}}, twice)), {x}}),
      doctest::Contains("a saved output is a value of the row"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace cubefold::test
