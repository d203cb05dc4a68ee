// Reductions by key and of gathered rows give the right results, under every routine.
#include <cubefold/reduce/explain.h>

#include "reduce/fused_call.h"
#include "reduce/key_cases.h"
#include "reduce/plans.h"
#include "reduce/segment_cases.h"
#include "support/devices.h"
#include "support/environment.h"
#include "support/seeds.h"
#include "support/trial.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

namespace cubefold::test {
namespace {

TEST_SUITE_BEGIN("device");

void check_call(const FusedCall& call, const Numbers& due) {
  for (const std::string& plan : call.routines()) {
    INFO(plan);
    if (in_sample()) check_close(call.run(plan)[0], due, 0);
  }
}

TEST_CASE("keys: every instruction agrees with the reference under every routine") {
  const std::vector<std::pair<Extents, std::int64_t>> shapes{{{1201}, 11}, {{403, 3}, 3}, {{907}, 4}};
  for (std::size_t turn = 0; const Named& operation : every_operation()) {
    const auto [shape, size] = rotate(shapes, turn);
    Case c{operation, {rotate(std::array{f32, bf16, f32, f64, f16, f32, f32}, turn), shape}};
    c.pattern = turn % 2 == 1 ? Pattern::Ties : Pattern::Random;
    c.bounds_type = rotate(std::array{i32, i64}, turn / 2);
    c.seed = turn;
    check_everywhere(by_key(c, size, turn % 2 == 0 ? KeySpread::Holed : rotate(key_spreads, turn)));
    ++turn;
  }
}

TEST_CASE("keys: every instruction takes grouped keys or gathered rows, with special values and integers") {
  for (std::size_t turn = 0; const Named& operation : every_operation()) {
    const bool is_exact = operation.parameters.reproducible || operation.name == "recurrence";
    Case c{operation, {turn % 2 == 0 || is_exact ? f32 : i16, {301, rotate(Extents{1, 5}, turn / 3)}}};
    c.pattern = c.input.type == f32 && !is_exact ? Pattern::Special : Pattern::Random;
    c.seed = turn;
    const Case keyed = by_key(c, 9, KeySpread::Holed);
    const std::array forms{grouped(keyed), gathered(cut(c), 40), gathered(keyed, 40)};
    Trial{rotate(forms, turn++)}.check("inferred");
  }
}

TEST_CASE("keys: any axis, strides, type of key and layout of the outputs") {
  const std::vector<std::pair<TensorSpec, int>> inputs{{{f32, {3, 500}}, 1},
                                                       {{f32, {2, 210, 3}}, 1},
                                                       {{f16, {700}, {-3}}, 0},
                                                       {{i32, {300, 4}, {1, 301}}, 0},
                                                       {{f32, {150, 2, 5}, {12, 0, -1}}, 0},
                                                       {{u8, {130, 70}}, 0}};
  const std::vector<Named> operations{
      {"sum"}, {"topk", {.k = 2, .with_indices = true}}, {"max"}, {"min", {.with_indices = true}}};
  for (std::size_t turn = 0; const auto& [input, axis] : inputs) {
    Case c{rotate(operations, turn), input, {.axes = Axes{axis}}};
    c.misalignment = c.output_misalignment = static_cast<int>(turn % 3);
    c.output_layout = rotate(output_layouts, turn + 2);
    c.bounds_type = rotate(std::array{u32, i32, u64, i64}, turn);
    c.bounds_stride = rotate(std::array{1, -2, 3}, turn);
    c = by_key(c, 6, c.bounds_type.is_signed() ? KeySpread::Holed : KeySpread::Skewed);
    check_everywhere(c);
    if (++turn % 2 == 0) Trial(gathered(grouped(c), input.shape[axis] / 2)).check("inferred");
  }
}

TEST_CASE("keys: from one key to more than there are elements, in every spread") {
  const std::int64_t count = scaled(2'000'003, 150'001, 2503);
  for (std::size_t turn = 0; const std::int64_t size : {std::int64_t{1}, std::int64_t{300}, 3 * count}) {
    for (const KeySpread spread : key_spreads) {
      if (size > 1 || spread == KeySpread::Holed)
        check_everywhere(by_key({{"sum"}, {f32, {count + static_cast<std::int64_t>(turn++)}}}, size, spread));
    }
  }
}

Case random_keyed_case(std::uint64_t seed) {
  Random random(seed);
  const Named operation = random.pick(every_operation());
  const bool needs_floats = operation.parameters.reproducible || operation.name == "recurrence";
  const Type type =
      random.pick(needs_floats ? std::vector{f32, bf16} : std::vector{f32, f32, f16, f64, i32, u8});
  const std::int64_t width = random.pick(Extents{1, 1, 1, 2, 3, 4, 8, 33});
  const std::int64_t count = 1 + random.below(scaled(400'000, 60'000, 9000) / width);
  const int axis = random.one_in(4) ? 1 : 0;
  Case c{operation, {type, axis == 0 ? Extents{count, width} : Extents{width, count}}, {.axes = Axes{axis}}};
  c.misalignment = static_cast<int>(random.below(3));
  c.output_layout = random.pick(output_layouts);
  c.pattern = random.one_in(3) ? Pattern::Ties : Pattern::Random;
  c.bounds_type = random.one_in(2) ? i32 : i64;
  c.seed = seed;
  if (random.one_in(4)) c.options.fill = 1;
  const std::int64_t size = 1 + random.below(random.pick(Extents{4, 40, 600, 20'000 / width}));
  c = axis == 0 && random.one_in(6) ? cut(c) : by_key(c, size, random.pick(key_spreads));
  if (c.options.keys && random.one_in(6)) c = grouped(c);
  return c.options.segments || random.one_in(5) ? gathered(c, 1 + random.below(count)) : c;
}

TEST_CASE("keys: random requests agree with the reference under every routine") {
  for_seeds("requests", scaled(30, 12, 40),
            [](std::uint64_t seed) { check_everywhere(random_keyed_case(seed)); });
}

TEST_CASE("keys: no elements, no keys, and none that is kept") {
  check_everywhere(by_key({{"max"}, {f32, {0}}}, 3, KeySpread::Even));
  for (const std::int64_t size : {0, 5}) {
    Case c{{"mean"}, {f32, {300}}, {.keys = Keys{size}}};
    c.keys.assign(300, -1);
    size == 0 ? Trial(c).check("inferred") : check_everywhere(c);
  }
}

TEST_CASE("keys: a maximum keeps NaN and negative values, and an empty key has the fill") {
  for (const std::int64_t count : {std::int64_t{4}, scaled(400'000, 40'000, 2400)}) {
    FusedCall call{{ops::max(), {}, {.keys = Keys{3}, .fill = 9}}};
    call.with({f32, {count}},
              [=](std::int64_t i) { return i == count / 8 * 4 ? nan : rotate(Numbers{2, 2, -6, -4}, i); });
    check_call(call.with({i32, {count}}, listed({1, 1, 0, 0})), {-4, nan, 9});
  }
}

TEST_CASE("keys: a sum of bf16 ones does not stall") {
  for (const std::int64_t each : {std::int64_t{1024}, scaled(1 << 20, 1 << 16, 1 << 11)}) {
    FusedCall call{{ops::sum(), {}, {.keys = Keys{3}}}};
    call.with({bf16, {3 * each}}, all(1)).with({i32, {3 * each}}, listed({0, 1, 2}));
    check_call(call, Numbers(3, static_cast<double>(each)));
  }
}

TEST_CASE("keys: atomics add runs, frequent keys, keys that share a place in the cache, and denormals") {
  constexpr std::int64_t count = 7000, size = 100'000;
  const auto key = [](std::int64_t i) {
    return i < 2000 ? i / 37 : (i % 3 == 0 ? 5 : i * 4099 % (size + 9000) - 9000);
  };
  for (const auto& [type, unit] : {std::pair(i32, 1.0), {f32, 1.0}, {f32, 0x1p-140}}) {
    const auto value = [unit](std::int64_t i) { return unit * static_cast<double>(i % 7 - 2); };
    Numbers due(size);
    for (std::int64_t i = 0; i < count; ++i) {
      if (key(i) >= 0) due[key(i)] += value(i);
    }
    FusedCall call{{ops::sum(), {}, {.keys = Keys{size}}}};
    call.with({type, {count}}, value).with({i64, {count}}, [&](std::int64_t i) {
      return static_cast<double>(key(i));
    });
    const bool is_gpu = device().info().target.is_gpu();
    CHECK(call.run(is_gpu ? "keys-atomic-s2" : "inferred")[0] == due);
    CHECK(explain(device().info(), call.request).plan.starts_with("keys-atomic") == (is_gpu && type == i32));
  }
}

TEST_CASE("keys: the fill goes to values, and not to indices") {
  const Options filled{.fill = 5};
  check_everywhere(by_key({{"min", {.with_indices = true}}, {i32, {500}}, filled}, 8, KeySpread::Holed));
  check_everywhere(by_key({{"minmax"}, {f16, {200, 2}}, filled}, 4, KeySpread::Holed));
  check_everywhere(gathered(cut({{"mean"}, {f32, {900, 4}}, filled}), 30));
  Trial(by_key({{"topk", {.k = 3, .with_indices = true}}, {f32, {40}}, filled}, 30, KeySpread::Holed))
      .check("inferred");
}

TEST_CASE("keys: what the output holds is each result's first element") {
  constexpr std::int64_t count = 900, size = 5;
  // Key 0 has 1, 3 and so on, key 2 has the negative even numbers, and the others have nothing.
  const Data x = [](std::int64_t i) { return static_cast<double>(i % 2 == 0 ? i + 1 : -1 - i); };
  const Numbers before{1000, -7, -1, nan, 3};
  const std::vector<std::pair<Operation, Numbers>> cases{
      {ops::sum(), {1000 + 450 * 450, -7, -1 - 450 * 451, nan, 3}},
      {ops::max(), before},
      {ops::l1norm(), {1000 + 450 * 450, -7, 1 + 450 * 451, nan, 3}},
      {ops::mean(), {(1000 + 450 * 450) / 451.0, -7, (-1 - 450 * 451) / 451.0, nan, 3}}};
  const auto tensor = [](const TensorSpec& spec, const Data& data) {
    return DeviceTensor::input(spec, 0, [&](std::int64_t i) { return encode(spec.type, data(i)); });
  };
  const DeviceTensor values = tensor({f32, {count}}, x), keys = tensor({i32, {count}}, listed({0, 2}));
  DeviceTensor y = tensor({f32, {size}, {2}}, [&](std::int64_t i) { return before.at(i / 2); });
  for (const auto& [operation, due] : cases) {
    Request request{operation,
                    {values.tensor().spec, keys.tensor().spec},
                    {.keys = Keys{size}, .into_output = true},
                    {y.tensor().spec}};
    for (const std::string& plan : routine_plans(device().info(), request)) {
      INFO(plan);
      request.options.strategy = plan;
      y.reset();
      Reduction(device(), request)
          .run(std::array<const void*, 2>{values.data(), keys.data()}, std::array{y.data()});
      y.download();
      check_close(y.values(), due, 1e-6);
      CHECK(y.gaps_are_untouched());
    }
  }
}

/// Calls visit(result, element, position) for each element of rows of two, whose key is its row's modulo 3.
void for_elements(std::int64_t rows,
                  const std::function<void(std::size_t, std::size_t, std::size_t)>& visit) {
  for (std::int64_t i = 0; i < 2 * rows; ++i) visit(i % 6, i, i / 2);
}

TEST_CASE("keys: weights multiply the elements, and a mean is that of the products") {
  constexpr std::int64_t rows = 3 * 256;
  for (const bool is_mean : {true, false}) {
    FusedCall call{{is_mean ? ops::mean() : ops::min(), {}, {.keys = Keys{3}, .weights = true}}};
    call.with({f32, {rows, 2}}).with({f16, {rows}, {2}}, listed({-2, 0, 0.5, 0, 3, 0, 1, 0}));
    call.with({i64, {rows}}, listed({0, 1, 2}));
    const std::vector<Numbers> x = call.inputs();
    Numbers due(6, is_mean ? 0 : inf);
    for_elements(rows, [&](std::size_t result, std::size_t i, std::size_t row) {
      const double product = x[0][i] * x[1][row];
      due[result] = is_mean ? due[result] + product / 256 : std::min(due[result], product);
    });
    check_call(call, due);
  }
}

TEST_CASE("keys: a fused read has an element of each input, and a fused write one for each key") {
  constexpr std::int64_t rows = 700;
  const Operation operation =
      fuse_write(fuse_read(ops::sum(), 2, [](const Values& x) { return x[0] - x[1]; }), {.extras = 1},
                 [](const Values& sums, const Values& extras) { return Values{sums[0] * extras[0]}; });
  FusedCall call{{operation, {}, {.keys = Keys{3}}}};
  call.with({f32, {rows, 2}}).with({f32, {rows, 1}}).with({f32, {3, 1}}, listed({2, -1, 4}));
  call.with({i32, {rows}}, listed({0, 1, 2}));
  const std::vector<Numbers> x = call.inputs();
  Numbers due(6);
  for_elements(rows, [&](std::size_t result, std::size_t i, std::size_t row) {
    due[result] += (x[0][i] - x[1][row]) * x[2][result / 2];
  });
  check_call(call, due);
}

TEST_CASE("keys: with batch_invariant, a key's bits depend neither on the other keys nor on its place") {
  constexpr std::int64_t own = 1500;
  for (const std::int64_t width : {1, 12}) {
    std::vector<Numbers> results;
    // One element in `every` has the last key.
    for (const auto& [every, size] :
         std::to_array<std::pair<std::int64_t, std::int64_t>>({{1, 1}, {2, 3}, {3, 700}})) {
      FusedCall call{{ops::sum(), {}, {.batch_invariant = true, .keys = Keys{size}}}};
      call.with({f32, {own * every, width}}, [width, every = every](std::int64_t i) {
        const std::int64_t place = i / width / every * width + i % width;
        return std::sin(static_cast<double>(place));
      });
      call.with({i32, {own * every}}, [every = every, size = size](std::int64_t i) {
        return static_cast<double>(i % every == 0 ? size - 1 : i % (size - 1));
      });
      const Numbers sums = call.run()[0];
      results.emplace_back(sums.end() - width, sums.end());
      check_close(results.back(), results.front(), 0);
    }
  }
}

TEST_CASE("keys: group can be tuned") {
  const CacheFolder cold;
  FusedCall call{{ops::group(), {}, {.keys = Keys{3}}}};
  call.with({i32, {3000}}, listed({2, -1, 0}));
  const Tuning tuning = tune(device(), call.request);
  for (const Standing& each : tuning.record->candidates)
    CHECK_MESSAGE(each.median(), each.name, ": ", each.reason);
  check_close(call.run("autotune")[1], {0, 1000, 1000, 2000}, 0);
}

TEST_SUITE_END();

}  // namespace
}  // namespace cubefold::test
