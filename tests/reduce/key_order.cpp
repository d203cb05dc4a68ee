// Reductions by key, grouping and gathering take each element once and in order, under every routine.
#include <cubefold/reduce/operations.h>

#include "reduce/fingerprint.h"
#include "support/devices.h"
#include "support/trial.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>

namespace cubefold::test {
namespace {

TEST_SUITE_BEGIN("device");

enum class Spread : std::uint8_t { Even, Skewed, Sorted, One, WithDropped };
constexpr std::array spreads{Spread::Even, Spread::Skewed, Spread::Sorted, Spread::One, Spread::WithDropped};

Data keys_of(Spread spread, std::int64_t count, std::int64_t size) {
  return [=](std::int64_t i) {
    const std::int64_t mixed = (i + 1) * 2654435761 % 1000000007, even = mixed % size;
    const std::array<std::int64_t, 5> all{even, even >> mixed % 13, i * size / count, size - 1,
                                          mixed % 3 == 0 ? -1 - even : even};
    return static_cast<double>(all.at(static_cast<std::size_t>(spread)));
  };
}

/// The same hash without the index, so that the sort may move the elements themselves.
const Operation& plain_fingerprint() {
  static const Operation operation = make_operation<Fingerprint>(false);
  return operation;
}

/// For rows of `width` elements, where `row_at` gives the row at each position.
Numbers serial_by_key(const Numbers& x, std::int64_t width, const Numbers& keys, std::int64_t size,
                      bool has_index,
                      const std::function<std::int64_t(std::int64_t)>& row_at = std::identity()) {
  std::vector<Fingerprint::Serial> states(size * width);
  for (std::int64_t i = 0; i < std::ssize(keys); ++i) {
    for (std::int64_t column = 0; column < width && keys[i] >= 0; ++column)
      states[static_cast<std::int64_t>(keys[i]) * width + column].add(x[row_at(i) * width + column],
                                                                      has_index ? i : 0);
  }
  Numbers due;
  for (const Fingerprint::Serial& state : states) due.push_back(state.result());
  return due;
}

void check_routines(const FusedCall& call, const Numbers& due) {
  std::vector<std::string> plans = call.routines();
  plans.emplace_back("inferred");
  for (const std::string& plan : plans) {
    INFO(plan);
    if (in_sample()) check_close(call.run(plan)[0], due, 0);
  }
}

TEST_CASE("keys: every routine keeps the order, whatever the spread") {
  const std::vector<std::pair<TensorSpec, std::int64_t>> cases{{{f32, {3001}}, 5},
                                                               {{f32, {5000}}, 700},
                                                               {{bf16, {2500}}, 9000},
                                                               {{f32, {1500, 3}}, 300},
                                                               {{u8, {2100}, {-2}}, 1},
                                                               {{f32, {600, 40}}, 33},
                                                               {{f16, {900, 2}, {1, 900}}, 1024},
                                                               {{f32, {0}}, 3},
                                                               {{f32, {1}}, 600}};
  for (std::size_t turn = 0; const auto& [x, size] : cases) {
    for (const Spread spread : spreads) {
      const bool has_index = ++turn % 3 == 0;
      INFO(shape_text(x.shape), " size ", size, " spread ", static_cast<int>(spread), " index ", has_index);
      FusedCall call{{has_index ? fingerprint() : plain_fingerprint(), {}, {.keys = Keys{size}}}};
      call.with(x, small_number)
          .with({has_index ? i64 : i32, {x.shape[0]}}, keys_of(spread, x.shape[0], size));
      const std::vector<Numbers> inputs = call.inputs();
      check_routines(
          call, serial_by_key(inputs[0], x.shape.size() > 1 ? x.shape[1] : 1, inputs[1], size, has_index));
    }
  }
}

TEST_CASE("keys: group sorts stably, and its outputs stand for the keys") {
  for (std::size_t turn = 0; const auto& [count, size] : std::to_array<std::pair<std::int64_t, std::int64_t>>(
                                 {{2500, 7},
                                  {5003, 512},
                                  {3000, 300000},
                                  {0, 4},
                                  {1, 1},
                                  {scaled(3000000, 100000, 9000), 70000}})) {
    const Spread spread = rotate(spreads, 4 + turn++);
    INFO(count, " keys of ", size);
    const FusedCall grouping = FusedCall{{ops::group(), {}, {.keys = Keys{size}}}}.with(
        {i64, {count}}, keys_of(spread, count, size));
    const Numbers keys = grouping.inputs()[0];
    const auto sorting_key = [&](double position) {
      const double key = keys[static_cast<std::size_t>(position)];
      return key < 0 ? static_cast<double>(size) : key;
    };
    Numbers order(count), offsets;
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, sorting_key);
    for (std::int64_t key = 0; key <= size; ++key)
      offsets.push_back(static_cast<double>(
          std::ranges::lower_bound(order, static_cast<double>(key), {}, sorting_key) - order.begin()));
    const std::vector<Numbers> groups = grouping.run();
    check_close(groups[0], order, 0);
    check_close(groups[1], offsets, 0);
    if (size > 1000) continue;

    FusedCall call{{fingerprint(), {}, {.keys = Keys{size, true}}}};
    call.with({f32, {count, 2}}, small_number).with({i32, {count}}, [&](std::int64_t i) {
      return order.at(i);
    });
    call.with({i32, {size + 1}}, [&](std::int64_t i) { return offsets.at(i); });
    check_routines(call, serial_by_key(call.inputs()[0], 2, keys, size, true));
  }
}

TEST_CASE("keys: rows are gathered, by key and in segments") {
  constexpr std::int64_t count = 1300, rows = 77, size = 40;
  const auto row_at = [](std::int64_t i) { return i * 31 % rows; };
  const Data indices = [&](std::int64_t i) { return static_cast<double>(row_at(i)); };
  for (const TensorSpec& table :
       {TensorSpec{f32, {rows, 1}}, {bf16, {rows, 4}, {-5, 1}}, {f32, {rows, 136}}}) {
    INFO(shape_text(table.shape));
    FusedCall keyed{{fingerprint(), {}, {.keys = Keys{size}, .gather = true}}};
    keyed.with(table, small_number)
        .with({i64, {count}}, indices)
        .with({i32, {count}}, keys_of(Spread::Skewed, count, size));
    const std::vector<Numbers> inputs = keyed.inputs();
    check_routines(keyed, serial_by_key(inputs[0], table.shape[1], inputs[2], size, true, row_at));

    FusedCall bags{
        {plain_fingerprint(), {}, {.segments = Segments{Segments::Form::Size, 100}, .gather = true}}};
    bags.with(table, small_number).with({i32, {count}}, indices);
    Numbers bag_of;
    for (std::int64_t i = 0; i < count; ++i) bag_of.push_back(std::floor(static_cast<double>(i) / 100));
    check_routines(bags, serial_by_key(inputs[0], table.shape[1], bag_of, count / 100, false, row_at));
  }
}

TEST_CASE("keys: weighted sums and a fill") {
  constexpr std::int64_t count = 2000, rows = 50, size = 24;
  for (const std::int64_t width : {1, 3, 32}) {
    FusedCall call{{ops::sum(), {}, {.keys = Keys{size}, .gather = true, .weights = true, .fill = -7}}};
    call.with({f32, {rows, width}}).with({bf16, {count}}, [](std::int64_t i) {
      return static_cast<double>(i % 5 - 2);
    });
    call.with({i32, {count}}, keys_of(Spread::Even, count, rows)).with({i64, {count}}, [](std::int64_t i) {
      return static_cast<double>(i * i % size);
    });
    const std::vector<Numbers> inputs = call.inputs();
    Numbers due(size * width, -7);
    for (const double key : inputs[3])
      std::fill_n(due.begin() + static_cast<std::int64_t>(key) * width, width, 0);
    for (std::int64_t i = 0; i < count * width; ++i) {
      const auto at = [&](const Numbers& positions) {
        return static_cast<std::int64_t>(positions[i / width]) * width + i % width;
      };
      due[at(inputs[3])] += inputs[0][at(inputs[2])] * inputs[1][i / width];
    }
    check_routines(call, due);
  }
}

TEST_CASE("keys: a key that holds everything is as accurate as a segment") {
  const std::int64_t count = scaled(40'000'000, 2'000'000, 100'000);
  for (const auto& [type, tolerance] : {std::pair(f32, 1e-5), std::pair(f64, 1e-13)}) {
    for (const std::int64_t size : {3, 1000, 100'000}) {
      INFO(to_string(type), " size ", size);
      FusedCall call{{ops::mean(), {}, {.keys = Keys{size}}}};
      call.with({type, {count}, {0}}, [](std::int64_t /*i*/) { return 1.6; })
          .with({i32, {count}, {0}}, [](std::int64_t /*i*/) { return 2; });
      check_close({call.run()[0][2]}, {1.6}, tolerance);
    }
  }
}

TEST_CASE("keys: a dropped element gathers nothing, under every routine") {
  FusedCall call{{ops::sum(), {}, {.keys = Keys{2}, .gather = true}}};
  call.with({f32, {4}}, listed({1, 2, 4, 8}))
      .with({i32, {4}}, listed({0, 1, 2, -1}))
      .with({i32, {4}}, listed({0, 1, 0, -1}));
  check_routines(call, {5, 2});
}

TEST_CASE("keys: an output that the state cannot hold is not folded into") {
  const Request request{
      ops::max(), {{i8, {5}}, {i32, {5}}}, {.keys = Keys{3}, .into_output = true}, {{i64, {3}}}};
  CHECK_THROWS_WITH(Reduction(device(), request), doctest::Contains("cannot hold what an output of i64 has"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace cubefold::test
