// Several instructions in one pass, and functions fused on read and on write.
#include <cubefold/reduce/check.h>
#include <cubefold/reduce/explain.h>

#include "reduce/plans.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/launch.h"
#include "support/trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace cubefold::test {
namespace {

TEST_SUITE_BEGIN("device");

/// What goes into one output: for each input, its elements along the reduced axis.
using Slices = std::vector<Numbers>;

/// The inputs broadcast to the shape. A fused write's have extent 1 along its axis, so their slices repeat.
Slices slices_of(const std::vector<DeviceTensor>& inputs, const std::vector<Numbers>& values,
                 const Shape& shape, std::int64_t output) {
  Slices slices(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Extents own = inputs[i].tensor().spec.shape;
    own.insert(own.begin(), 2 - own.size(), 1);
    for (std::int64_t position = 0; position < shape.extents[shape.axis]; ++position) {
      const auto [row, column] = shape.axis == 0 ? std::pair(position, output) : std::pair(output, position);
      slices[i].push_back(values[i][row % own[0] * own[1] + column % own[1]]);
    }
  }
  return slices;
}

struct Fusion {
  Operation operation;
  std::function<std::vector<TensorSpec>(const Shape&)> inputs;
  /// For each output, its entries.
  std::function<std::vector<Numbers>(const Slices&)> expected;
  int misalignment = 0;  ///< Of the last input.
  double tolerance = 0;
  std::vector<double> scalars = {};
};

void check_under(const Fusion& fusion, const Routed& routed) {
  const Shape& shape = routed.shape;
  const std::vector<TensorSpec> specs = fusion.inputs(shape);
  std::vector<DeviceTensor> inputs;
  std::vector<Tensor> tensors;
  std::vector<Numbers> values;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    inputs.push_back(small_numbers(specs[i], i, i + 1 == specs.size() ? fusion.misalignment : 0));
    tensors.push_back(inputs[i].tensor());
    values.push_back(inputs[i].values());
  }
  std::vector<Numbers> results;
  for (const DeviceTensor& output :
       launch(fusion.operation, tensors,
              {.axes = Axes{shape.axis}, .strategy = routed.plan, .scalars = fusion.scalars}))
    results.push_back(output.values());

  const std::int64_t outputs = shape.extents[1 - shape.axis];
  for (std::int64_t output = 0; output < outputs; ++output) {
    const std::vector<Numbers> expected = fusion.expected(slices_of(inputs, values, shape, output));
    REQUIRE(results.size() == expected.size());
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const std::int64_t k = std::ssize(expected[i]);
      for (std::int64_t entry = 0; entry < k; ++entry) {
        const double got = results[i].at(shape.axis == 0 ? entry * outputs + output : output * k + entry);
        const double due = expected[i][entry];
        REQUIRE_MESSAGE(std::abs(got - due) <= fusion.tolerance * (1 + std::abs(due)),
                        fmt::format("{} under {}: result {} of output {} is {}, not {}",
                                    shape_text(shape.extents), routed.plan, output, i, got, due));
      }
    }
  }
}

void check_each_routine(const Fusion& fusion, std::size_t turn = 0) {
  const auto request = [&](const Shape& shape) {
    return Request{fusion.operation, fusion.inputs(shape), {.axes = Axes{shape.axis}}};
  };
  for (const Routed& routed : each_routine(request, turn)) {
    if (in_sample()) check_under(fusion, routed);
  }
}

double sum_over(const Slices& x, const std::function<double(std::size_t)>& term) {
  double sum = 0;
  for (std::size_t i = 0; i < x[0].size(); ++i) sum += term(i);
  return sum;
}
double total(const Numbers& x) { return std::accumulate(x.begin(), x.end(), 0.0); }
double position(const Numbers& x, double value) {
  return static_cast<double>(std::ranges::find(x, value) - x.begin());
}

/// Contiguous tensors of the whole shape.
template <class... Types>
auto whole(Types... types) {
  return [=](const Shape& shape) { return std::vector{TensorSpec{types, shape.extents}...}; };
}
/// One element for each output.
TensorSpec per_output(Type type, Shape shape) {
  shape.extents[shape.axis] = 1;
  return {type, shape.extents};
}

Value product(const Values& x) { return cast(f32, x[0]) * cast(f32, x[1]); }
const Operation& dot() {
  static const Operation operation = fuse_read(ops::sum(), 2, product);
  return operation;
}
std::vector<Numbers> expected_dot(const Slices& x) {
  return {{sum_over(x, [&](std::size_t i) { return x[0][i] * x[1][i]; })}};
}

Value halved_if_positive(const Value& x) {
  const Variable result(x);
  if_(x > 0, [&] { result.set(x / 2); });
  return result.get();
}

TEST_CASE("an instruction and the functions fused to it may branch") {
  struct Branching : Instruction {
    std::string name() const override { return "branching"; }
    State identity(Types t) const override { return {constant(t.accumulation, 0)}; }
    State lift(Value x, Value /*index*/) const override { return {halved_if_positive(x)}; }
    State combine(State a, State b) const override { return {a[0] + b[0]}; }
    State finish(State s, Value /*count*/) const override { return {halved_if_positive(s[0])}; }
  };
  const Operation reading =
      fuse_read(make_operation<Branching>(), 1, [](const Values& x) { return halved_if_positive(x[0]); });
  const auto expected = [](const Slices& x) -> std::vector<Numbers> {
    const double sum = sum_over(x, [&](std::size_t i) { return x[0][i] > 0 ? x[0][i] / 4 : x[0][i]; });
    return {{sum > 0 ? sum / 2 : sum}};
  };
  check_each_routine({reading, whole(f32), expected});
}

/// The sum of x * y, and that of y.
struct SumsOfTwo : Instruction {
  std::string name() const override { return "sums_of_two"; }
  Traits traits() const override { return {.results = {Result::Value, Result::Value}, .inputs = 2}; }
  State identity(Types t) const override { return State(2, constant(t.accumulation, 0)); }
  State lift_all(Values x, Value /*index*/) const override { return {x[0] * x[1], x[1]}; }
  State combine(State a, State b) const override { return {a[0] + b[0], a[1] + b[1]}; }
};

TEST_CASE("an instruction may lift several inputs, whose widest float sets its types") {
  const Operation sums = make_operation<SumsOfTwo>();
  const auto expected = [](const Slices& x) {
    return std::vector<Numbers>{expected_dot(x)[0], {total(x[1])}};
  };
  check_each_routine({sums, whole(i8, f32), expected, 1});
  CHECK(Reduction(device(), {sums, {{i8, {5}}, {f16, {5}}}}).outputs()[0].type == f16);
  CHECK(check(sums, {f32, f32}).failure == "");
}

TEST_CASE("a fused read may see the index and scalars, and give several elements") {
  const auto read = [](const Reading& x) {
    return Values{x.elements[0] + x.scalars[0], cast(f32, x.index % 7)};
  };
  const auto write = [](const Values& sums, const Values& extras) {
    return Values{sums[0] - sums[1] * cast(f32, extras[0])};
  };
  const Operation operation =
      fuse_write(fuse_read(make_operation<SumsOfTwo>(), {.scalars = {f32}}, read), {.scalars = {i8}}, write);
  const auto expected = [](const Slices& x) -> std::vector<Numbers> {
    return {{sum_over(x, [&](std::size_t i) { return (x[0][i] + 0.5 + 3) * static_cast<double>(i % 7); })}};
  };
  check_each_routine(
      {.operation = operation, .inputs = whole(f32), .expected = expected, .scalars = {0.5, -3}});
  CHECK(check(operation, {f32}).failure == "");
}

TEST_CASE("several inputs need lift_all, and the widest sets the types") {
  struct OnlyLift : SumsOfTwo {
    // NOLINTNEXTLINE(bugprone-parent-virtual-call): it stands for a class with no lift_all
    State lift_all(Values x, Value index) const override { return Instruction::lift_all(x, index); }
  };
  check_error(ErrorCode::Invalid, {"2 inputs", "lift_all"},
              [] { Reduction(device(), {make_operation<OnlyLift>(), {{f32, {4}}, {f32, {4}}}}); });

  struct Kept : SumsOfTwo {
    Type output_type(Type input) const override { return input; }
  };
  CHECK(Reduction(device(), {make_operation<Kept>(), {{i8, {4}}, {i32, {4}}}}).outputs()[0].type == i32);
}

TEST_CASE("an integer scalar that a double may have rounded is refused") {
  const Operation above = fuse_read(ops::sum(), {.scalars = {i64}},
                                    [](const Reading& x) { return Values{x.elements[0] > x.scalars[0]}; });
  const std::vector<std::int64_t> xs{(std::int64_t{1} << 53) - 1, std::int64_t{1} << 53};
  const Memory x(device(), std::span(xs)), y(device(), sizeof(std::int64_t));
  const auto count = [&](double scalar) {
    reduce(device(), above, {x.data(), {i64, {2}}}, {y.data(), {i64, {}}}, {.scalars = {scalar}});
    return y.read<std::int64_t>()[0];
  };
  CHECK(count(0x1p53 - 1) == 1);
  for (const double scalar : {0x1p53, -0x1p53, 0x1p63})
    check_error(ErrorCode::Invalid, {"2^53"}, [&] { count(scalar); });
}

TEST_CASE("top-k ranks what a read makes of the index or a scalar") {
  for (const bool sees_index : {false, true}) {
    const auto read = [=](const Reading& x) {
      const Value scaled = x.elements[0] * x.scalars[0];
      return Values{sees_index ? scaled + cast(f32, x.index) : scaled};
    };
    const auto expected = [=](const Slices& x) {
      Numbers all;
      for (const double element : x[0])
        all.push_back(-2 * element + (sees_index ? static_cast<double>(all.size()) : 0));
      std::ranges::sort(all, std::greater());
      all.resize(2);
      return std::vector<Numbers>{all};
    };
    const Fusion fusion{.operation = fuse_read(ops::topk(2), {.scalars = {f32}}, read),
                        .inputs = whole(f32),
                        .expected = expected,
                        .scalars = {-2}};
    const Shape shape{{3, 2064}, 1};
    for (const std::string& plan : routine_plans(device().info(), {fusion.operation, fusion.inputs(shape)})) {
      if (in_sample()) check_under(fusion, {shape, plan});
    }
  }
}

TEST_CASE("a scalar's new value compiles nothing, also over segments, and a bad one is refused") {
  const auto is_above = [](const Reading& x) { return Values{x.elements[0] > x.scalars[0]}; };
  const Operation count_above = fuse_read(ops::sum(), {.scalars = {i8}}, is_above);
  const DeviceTensor x = DeviceTensor::input({i8, {100}}, 0, std::identity());
  const Memory y(device(), 2 * sizeof(std::int64_t));
  const auto counts = [&](const std::vector<double>& scalars) {
    reduce(device(), count_above, x.tensor(), {y.data(), {i64, {2}}},
           {.segments = Segments{Segments::Form::Size, 50}, .scalars = scalars});
    return y.read<std::int64_t>();
  };
  CHECK(counts({9}) == Extents{40, 50});
  const std::size_t compiled = device().compile_count();
  CHECK(counts({89}) == Extents{0, 10});
  CHECK(device().compile_count() == compiled);
  check_error(ErrorCode::Invalid, {"1 scalar", "given 0"}, [&] { counts({}); });
  check_error(ErrorCode::Invalid, {"300", "i8"}, [&] { counts({300}); });
}

TEST_CASE("instructions together give each one's results") {
  const auto expected = [](const Slices& x) -> std::vector<Numbers> {
    const auto count = static_cast<double>(x[0].size());
    const double mean = total(x[0]) / count;
    const double spread = sum_over(x, [&](std::size_t i) { return (x[0][i] - mean) * (x[0][i] - mean); });
    const double least = std::ranges::min(x[0]);
    return {{mean}, {least}, {position(x[0], least)}, {spread / count}};
  };
  check_each_routine(
      {together({ops::mean(), ops::min_with_index(), ops::var()}), whole(f32), expected, 0, 1e-5});
}

TEST_CASE("a dot product is right, also if one input is misaligned") {
  check_each_routine({dot(), whole(bf16, bf16), expected_dot});
  check_each_routine({dot(), whole(f32, i8), expected_dot, 3}, 1);
}

TEST_CASE("a fused read follows each input's own strides") {
  const auto inputs = [](const Shape& shape) {
    return std::vector<TensorSpec>{{f32, shape.extents},
                                   {f16, shape.extents, {-2, 2 * shape.extents[0] + 1}}};
  };
  check_each_routine({dot(), inputs, expected_dot});
}

TEST_CASE("a masked mean is two fused sums and a fused write") {
  const Operation kept = fuse_read(ops::sum(), 2, [](const Values& x) { return select(x[1], x[0], 0); });
  const Operation count = fuse_read(ops::sum(), 2, [](const Values& x) { return x[1]; });
  const Operation mean =
      fuse_write(together({kept, count}), {}, [](const Values& sums, const Values& /*extras*/) {
        return Values{sums[0] / cast(f32, max(sums[1], 1))};
      });
  const auto expected = [](const Slices& x) {
    return std::vector<Numbers>{{expected_dot(x)[0][0] / std::max(total(x[1]), 1.0)}};
  };
  check_each_routine({mean, whole(f32, boolean), expected, 0, 1e-6});
}

TEST_CASE("a squared distance broadcasts a row") {
  const Operation distance =
      fuse_read(ops::sum(), 2, [](const Values& x) { return (x[0] - x[1]) * (x[0] - x[1]); });
  const auto inputs = [](const Shape& shape) {
    return std::vector<TensorSpec>{{f32, {shape.extents[1]}}, {f32, shape.extents}};
  };
  const auto expected = [](const Slices& x) {
    return std::vector<Numbers>{
        {sum_over(x, [&](std::size_t i) { return (x[0][i] - x[1][i]) * (x[0][i] - x[1][i]); })}};
  };
  check_each_routine({distance, inputs, expected}, 1);
}

TEST_CASE("dequantising broadcasts a column and a scalar, and keeps the indices") {
  const Operation best = fuse_read(ops::max_with_index(), 3,
                                   [](const Values& x) { return cast(f32, x[0]) * x[1] + cast(f32, x[2]); });
  const auto inputs = [](const Shape& shape) {
    return std::vector<TensorSpec>{{i8, shape.extents}, {f32, {shape.extents[0], 1}}, {f16, {}}};
  };
  const auto expected = [](Slices x) -> std::vector<Numbers> {
    for (std::size_t i = 0; i < x[0].size(); ++i) x[0][i] = x[0][i] * x[1][i] + x[2][i];
    return {{std::ranges::max(x[0])}, {position(x[0], std::ranges::max(x[0]))}};
  };
  check_each_routine({best, inputs, expected});
}

TEST_CASE("a fused write reads other tensors, and gives outputs of its own types") {
  const Operation scaled_sum =
      fuse_write(ops::sum(), {.extras = 2, .outputs = 2}, [](const Values& sum, const Values& extras) {
        return Values{sum[0] * cast(f32, extras[0]) + extras[1], sum[0] > 0};
      });
  const auto inputs = [](const Shape& shape) {
    return std::vector<TensorSpec>{{f16, shape.extents}, per_output(i16, shape), {f32, {}}};
  };
  const auto expected = [](const Slices& x) {
    return std::vector<Numbers>{{total(x[0]) * x[1][0] + x[2][0]}, {total(x[0]) > 0 ? 1.0 : 0.0}};
  };
  check_each_routine({scaled_sum, inputs, expected, 1});
}

TEST_CASE("a fused write meets each of top-k's entries, with its index") {
  const Operation shifted =
      fuse_write(ops::topk_with_indices(2), {.extras = 1}, [](const Values& best, const Values& extras) {
        return Values{cast(i64, best[0]) * 10'000 + best[1] + extras[0]};
      });
  const auto inputs = [](const Shape& shape) {
    return std::vector<TensorSpec>{{f32, shape.extents}, per_output(i64, shape)};
  };
  const auto expected = [](Slices x) {
    Numbers entries;
    while (entries.size() < 2) {
      const auto best = std::ranges::max_element(x[0]);
      entries.push_back(*best * 10'000 + position(x[0], *best) + x[1][0]);
      *best = -100;
    }
    return std::vector<Numbers>{entries};
  };
  check_each_routine({shifted, inputs, expected}, 1);
}

TEST_CASE("inputs of different ranks broadcast against each other") {
  const auto ones = [](const Extents& shape) {
    return DeviceTensor::input({f32, shape}, 0, [](std::int64_t) { return encode(f32, 1); });
  };
  const DeviceTensor a = ones({1, 2, 3, 3, 1});
  const DeviceTensor b = ones({3, 3, 2});
  const Request request{dot(), {a.tensor().spec, b.tensor().spec}, {.axes = Axes{2, 3}}};
  for (const std::string& plan : routine_plans(device().info(), request))
    CHECK(launch(dot(), {a.tensor(), b.tensor()}, {.axes = Axes{2, 3}, .strategy = plan})[0].values() ==
          Numbers(4, 9));
}

TEST_SUITE_END();

Values unchanged(const Values& results, const Values& /*extras*/) { return results; }

void check_refused(const Request& request, std::initializer_list<std::string_view> words) {
  check_error(ErrorCode::Invalid, words, [&] { Reduction(device(), request); });
}

TEST_CASE("operations that cannot be joined are refused") {
  const Operation written = fuse_write(ops::sum(), {}, unchanged);
  check_error(ErrorCode::Invalid, {"at least one"}, [] { together({}); });
  check_error(ErrorCode::Invalid, {"reads 1", "reads 2"}, [] { together({ops::max(), dot()}); });
  check_error(ErrorCode::Invalid, {"different shapes"}, [] { together({ops::max(), ops::topk(2)}); });
  check_error(ErrorCode::Invalid, {"fused write"}, [&] { together({ops::max(), written}); });
  check_error(ErrorCode::Invalid, {"fused write"}, [&] { fuse_write(written, {}, unchanged); });
  check_error(ErrorCode::Invalid, {"at least one input"}, [] { fuse_read(ops::sum(), 0, product); });
  check_error(ErrorCode::Invalid, {"needs a function"}, [] { fuse_write(ops::sum(), {}, {}); });
  check_error(ErrorCode::Invalid, {"reads 2 inputs"}, [] { fuse_read(dot(), 2, product); });
}

TEST_CASE("tensors that do not fit a fused operation are refused") {
  const TensorSpec x{f32, {4, 5}};
  check_refused({dot(), {x}}, {"2 input(s)", "given 1"});
  check_refused({dot(), {x, {f32, {4}}}}, {"input 1", "does not broadcast", "4x5"});
  check_refused({fuse_write(ops::sum(), {.extras = 1}, unchanged), {x, x}, {.axes = Axes{1}}},
                {"input 1", "4x1"});
  check_refused({fuse_write(ops::sum(), {.outputs = 2}, unchanged), {x}}, {"gives 1", "2 outputs"});
  check_refused({fuse_read(ops::sum(), 2, [](const Values& v) { return v[0] * v[1]; }), {x, {i8, {5}}}},
                {"fusion.cpp:", "f32", "i8"});
  check_refused({ops::minmax(), {{f32, {0}}}}, {"minmax", "empty"});
  check_error(ErrorCode::Invalid, {"correction", "finite"}, [] { ops::var(NAN); });
}

}  // namespace
}  // namespace cubefold::test
