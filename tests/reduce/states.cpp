// Unfinished states: chunks reduced apart, merged in any order, and finished.
#include <cubefold/reduce/explain.h>

#include "reduce/plans.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/launch.h"
#include "support/trial.h"

#include <algorithm>

namespace cubefold::test {
namespace {

TEST_SUITE_BEGIN("device");

constexpr std::int64_t rows = 3;
/// Where the chunks of each row begin and end. Some are empty, and some shorter than any k.
const Extents cuts{0, 0, 1, 700, 700, 702, 1213};

/// The states of the chunks, [rows, chunks, words], in the given order.
DeviceTensor states_of(const Operation& operation, const std::vector<Tensor>& inputs,
                       const std::vector<int>& order, std::size_t turn) {
  const Operation start = to_states(operation);
  Request request{start, {}, {.axes = Axes{1}, .strategy = "inferred"}};
  for (const Tensor& input : inputs) request.inputs.push_back(input.spec);
  const std::int64_t words = Reduction(device(), request).outputs()[0].shape.back();
  const std::int64_t chunks = std::ssize(order);
  DeviceTensor states = DeviceTensor::output({i64, {rows, chunks, words}});

  for (std::int64_t place = 0; place < chunks; ++place) {
    const std::int64_t begin = cuts[order[place]];
    std::vector<const void*> from;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      request.inputs[i] = {inputs[i].spec.type, {rows, cuts[order[place] + 1] - begin}, {cuts.back(), 1}};
      from.push_back(static_cast<const char*>(inputs[i].data) + begin * inputs[i].spec.type.bytes());
    }
    request.outputs = {{i64, {rows, words}, {chunks * words, 1}}};
    request.options.first_index = begin;
    request.options.strategy = rotate(routine_plans(device().info(), request), turn);
    void* const to = static_cast<std::int64_t*>(states.data()) + place * words;
    Reduction(device(), request).run(from, {&to, 1});
  }
  return states;
}

void check_same(const std::vector<DeviceTensor>& got, const std::vector<DeviceTensor>& due,
                double tolerance) {
  REQUIRE(got.size() == due.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    CHECK(got[i].tensor().spec.type == due[i].tensor().spec.type);
    const auto close = [&](double a, double b) { return std::abs(a - b) <= tolerance * std::abs(b); };
    CHECK(std::ranges::equal(got[i].values(), due[i].values(), close));
  }
}

/// Chunks must give what one call gives, whether finished at once or merged first.
void check_chunks(const Operation& operation, const std::vector<Type>& types, double tolerance = 0) {
  std::vector<DeviceTensor> data;
  std::vector<Tensor> inputs;
  for (const Type type : types)
    inputs.push_back(data.emplace_back(small_numbers({type, {rows, cuts.back()}}, inputs.size())).tensor());
  const std::vector<DeviceTensor> due = launch(operation, inputs, {.axes = Axes{1}});
  const Operation merge = merge_states(operation, types);
  const Operation finish = finish_states(operation, types);

  static std::size_t turn = 0;
  ++turn;
  for (const std::vector<int>& order :
       {std::vector{0, 1, 2, 3, 4, 5}, {5, 4, 3, 2, 1, 0}, {3, 0, 5, 1, 4, 2}}) {
    const DeviceTensor states = states_of(operation, inputs, order, turn);
    Tensor all = states.tensor();
    const std::vector<std::string> plans =
        routine_plans(device().info(), {finish, {all.spec}, {.axes = Axes{1}}});
    check_same(launch(finish, {all}, {.axes = Axes{1}, .strategy = rotate(plans, turn + order[0])}), due,
               tolerance);

    const std::int64_t words = all.spec.shape.back();
    all.spec.shape = {rows, 3, 2, words};
    const std::vector<DeviceTensor> pairs = launch(merge, {all}, {.axes = Axes{2}});
    check_same(launch(finish, {{pairs[0].data(), {i64, {rows, 3, words}}}}, {.axes = Axes{1}}), due,
               tolerance);
  }
}

TEST_CASE("a mean and a variance go through states") {
  check_chunks(ops::mean(), {f16});
  check_chunks(ops::var(1), {f32}, 1e-5);
}

TEST_CASE("indices in states count from the first chunk") {
  check_chunks(ops::argmax(), {i8});
  check_chunks(ops::topk_with_indices(3, Direction::Smallest), {f32});
}

TEST_CASE("a fused operation goes through states") {
  const Operation dot = fuse_read(ops::sum(), 2, [](const Values& x) { return x[0] * cast(f32, x[1]); });
  check_chunks(
      fuse_write(dot, {}, [](const Values& sum, const Values& /*extras*/) { return Values{sum[0] / 2}; }),
      {f32, u8});
}

TEST_CASE("states merge under every routine") {
  const Operation finish = finish_states(ops::minmax(), {f32});
  const auto request = [&](Shape shape) {
    shape.extents.push_back(4);
    return Request{finish, {{i64, shape.extents}}, {.axes = Axes{shape.axis}}};
  };
  for (const auto& [shape, plan] : each_routine(request)) {
    if (!in_sample()) continue;
    INFO(plan);
    const DeviceTensor x = small_numbers({f32, shape.extents}, 1);
    const std::vector<DeviceTensor> states = launch(to_states(ops::minmax()), {x.tensor()}, {.axes = Axes{}});
    check_same(launch(finish, {states[0].tensor()}, {.axes = Axes{shape.axis}, .strategy = plan}),
               launch(ops::minmax(), {x.tensor()}, {.axes = Axes{shape.axis}}), 0);
  }
}

TEST_CASE("states are refused by any operation but the one that made them") {
  const DeviceTensor x = small_numbers({f32, {4, 9}}, 1);
  const auto check = [&](const Operation& maker, const Operation& taker) {
    const std::vector<DeviceTensor> states = launch(to_states(maker), {x.tensor()}, {.axes = Axes{1}});
    check_error(ErrorCode::Invalid, {taker.name(), "made by another"},
                [&] { launch(taker, {states[0].tensor()}, {}); });
  };
  check(ops::topk(2, Direction::Smallest), finish_states(ops::topk(2), {f32}));
  check(ops::var(1), finish_states(ops::var(), {f32}));
  check(ops::sum(), finish_states(ops::sum(), {f64}));
  check(ops::min(), merge_states(ops::max(), {f32}));
}

TEST_CASE("states whose indices overlap are refused, unless no result shows an index") {
  const DeviceTensor x = small_numbers({f32, {10}}, 1);
  const auto finish = [&](const Operation& operation, const Extents& first_indices) {
    Request start{to_states(operation), {x.tensor().spec}};
    const std::int64_t words = Reduction(device(), start).outputs()[0].shape.back();
    const DeviceTensor states = DeviceTensor::output({i64, {std::ssize(first_indices), words}});
    for (std::size_t i = 0; i < first_indices.size(); ++i) {
      start.options.first_index = first_indices[i];
      Reduction(device(), start).run(x.data(), static_cast<std::int64_t*>(states.data()) + i * words);
    }
    launch(finish_states(operation, {f32}), {states.tensor()}, {});
  };
  for (const Extents& first_indices : {Extents{0, 0}, Extents{0, 9}, Extents{0, 500, 0}}) {
    for (const Operation& operation : {ops::argmax(), ops::topk_with_indices(2)})
      check_error(ErrorCode::Invalid, {"overlap", "first_index"}, [&] { finish(operation, first_indices); });
    CHECK_NOTHROW(finish(ops::topk(2), first_indices));
  }
  CHECK_NOTHROW(finish(ops::argmax(), {500, 0, 10}));
}

TEST_CASE("first_index offsets the indices of a plain call, past 32 bits too") {
  const DeviceTensor x =
      DeviceTensor::input({f32, {100}}, 0, [](std::int64_t i) { return encode(f32, i == 42 ? 1 : 0); });
  for (const std::int64_t first : {std::int64_t{1000}, std::int64_t{1} << 40})
    CHECK(launch(ops::argmax(), {x.tensor()}, {.first_index = first})[0].values() ==
          Numbers{static_cast<double>(first + 42)});
}

TEST_CASE("states are not finished into a type for which they could give a wrong result") {
  const auto finish = [](const Operation& operation, Options options) {
    const Request start{to_states(operation), {{i64, {3}}}, {.accumulation_type = options.accumulation_type}};
    const TensorSpec states = Reduction(device(), start).outputs()[0];
    return Reduction(device(), {finish_states(operation, {i64}), {states}, options}).outputs()[0].type;
  };
  check_error(ErrorCode::Invalid, {"do not fit i32"}, [&] { finish(ops::argmax(), {.index_type = i32}); });
  check_error(ErrorCode::Invalid, {"do not fit u32"}, [&] { finish(ops::argtopk(2), {.index_type = u32}); });
  CHECK(finish(ops::argmax(), {.index_type = u64}) == u64);
  CHECK(finish(ops::mean(), {.accumulation_type = i64, .output_type = i64}) == i64);
  CHECK(finish(ops::sum(), {.output_type = i32}) == i32);
}

TEST_SUITE_END();

TEST_CASE("what does not fit states is refused") {
  const auto check = [](const Request& request, std::initializer_list<std::string_view> words,
                        ErrorCode code = ErrorCode::Invalid) {
    check_error(code, words, [&] { Reduction(device(), request); });
  };
  const Operation finish = finish_states(ops::var(), {f32});
  check({finish, {{f32, {5, 4}}}}, {"i64", "f32"});
  check({finish, {{i64, {5, 3}}}}, {"7 words", "5x3"});
  check({to_states(ops::var()), {{f32, {5}}}, {}, {{i64, {2}}}}, {"7 words"});
  check({to_states(ops::topk(100)), {{f32, {500}}}}, {"k is 100"}, ErrorCode::Unsupported);
  check({ops::argmax(), {{f32, {5}}}, {.first_index = -1}}, {"first_index"});
  check({ops::argmax(), {{f32, {5}}}, {.index_type = i32, .first_index = INT32_MAX}}, {"do not fit"});
  check_error(ErrorCode::Invalid, {"works on states"}, [&] { to_states(finish); });
  check_error(ErrorCode::Invalid, {"1 inputs", "2 types"}, [] { merge_states(ops::sum(), {f32, f32}); });
}

}  // namespace
}  // namespace cubefold::test
