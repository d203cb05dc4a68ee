// Top-k's own routines, forced in turn and held to the reference bit for bit.
#include <cubefold/reduce/explain.h>

#include "bench/data.h"
#include "reduce/plans.h"
#include "reference/elements.h"
#include "support/devices.h"
#include "support/launch.h"
#include "support/trial.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace cubefold::test {
namespace {

constexpr std::array benchmark_patterns{"random",   "ascending", "descending", "constant", "two-valued",
                                        "periodic", "clustered", "masked",     "nans"};
constexpr std::size_t pattern_count = patterns.size() + benchmark_patterns.size();

Named top(std::int64_t k, bool smallest = false) {
  return {"topk", {.k = k, .smallest = smallest, .with_indices = true}};
}

/// Checks under the plans, on one of the tests' patterns or, past those, of the benchmarks'.
void check_pattern(Case c, std::size_t turn, const std::vector<std::string>& plans) {
  REQUIRE_FALSE(plans.empty());
  c.seed = turn;
  turn %= pattern_count;
  const int size = c.input.type.bytes();
  const std::int64_t count = span_of(c.input).size();
  std::vector<std::byte> bytes(count * size);
  std::string name;
  if (turn < patterns.size()) {
    c.pattern = patterns[turn];
    name = name_of(c.pattern);
  } else {
    name = benchmark_patterns[turn - patterns.size()];
    bench::generate(c.input.type, count, bytes.data(), 0,
                    {bench::find_pattern(name).value(), 1, reduced_count(c)});
    c.bits = [&](std::int64_t i) { return reference::read_bits(bytes.data(), c.input.type, i); };
  }
  INFO("on ", name, " data");
  Trial trial(c);
  for (const std::string& plan : plans) trial.check(plan);
}

void check_routines(const Case& c, std::size_t first_pattern = 0, std::size_t count = 1) {
  const std::vector<std::string> plans = topk_plans_of(c);
  for (std::size_t i = 0; i < count; ++i) check_pattern(c, first_pattern + i, plans);
}

/// Each type takes its turn at values, indices or both, and at either end.
void check_types(const std::vector<Type>& types) {
  for (std::size_t turn = 0; turn < scaled(1, 2, 2) * types.size(); ++turn) {
    const Type type = rotate(types, turn);
    Named operation = top(21, (turn % types.size() + turn / types.size()) % 2 == 1);
    operation.parameters.with_indices = turn % 3 == 0;
    if (turn % 3 == 1) operation.name = "argtopk";
    const Case c{operation, {type, {2, 520}}, {.index_type = rotate(std::array{i64, i32, u32, u64}, turn)}};
    check_routines(c, 0, patterns.size());
    check_routines(c, patterns.size() + 2 * turn, 2);
  }
}

TEST_CASE("top-k's workspace is under 10% of the input plus 1 MiB and a few times the output") {
  for (const Type type : {u8, bf16, f32, f64}) {
    for (std::int64_t extent = 8; extent <= 1 << 27; extent *= 8) {
      for (const std::int64_t rows : {std::int64_t{1}, std::int64_t{100}, (1 << 27) / extent}) {
        for (const std::int64_t k : Extents{1, 8, 32, 33, 512, 2048, 2049, 8192, 65536, extent}) {
          if (k > extent) continue;
          const Case c{top(k), {type, {rows, extent}}};
          const std::int64_t allowed =
              rows * extent * type.bytes() / 10 + (1 << 20) + 4 * rows * k * (type.bytes() + 8);
          CHECK_MESSAGE(Reduction(device(), request_of(c)).workspace_bytes() < allowed, describe(c));
        }
      }
    }
  }
}

TEST_SUITE_BEGIN("device");

TEST_CASE("the forced plans reach each of top-k's routines") {
  std::set<std::string> reached;
  for (const std::string& plan : topk_plans_of({top(21), {f32, {2, 520}}}))
    reached.insert(plan.substr(0, plan.find('-')) + (plan.ends_with("-g1") ? " without groups" : ""));
  std::set<std::string> wanted{"select", "select without groups", "radix"};
  if (device().info().target.is_gpu()) wanted.insert("tournament");
  CHECK(std::ranges::includes(reached, wanted));
}

TEST_CASE("top-k is exact on every pattern of data") {
  check_routines({top(20), {f32, {3, 1000}}}, 0, pattern_count);
  check_routines({top(50, true), {bf16, {2, 1024}}}, 0, pattern_count);
  check_routines({top(300), {f32, {1, scaled(200'004, 50'004, 9004)}}}, 0, pattern_count);
}

TEST_CASE("the dense routines' top-k is exact on every pattern of data") {
  const Case c{top(4), {f32, {1000, 8}}, {.axes = Axes{0}}};
  const std::vector<std::string> plans = plans_of(c);
  for (std::size_t turn = 0; turn < pattern_count; ++turn) check_pattern(c, turn, plans);
}

TEST_CASE("top-k is exact for every float type") { check_types({f16, bf16, f32, f64}); }
TEST_CASE("top-k is exact for every signed type") { check_types({i32, i64, i16, i8}); }
TEST_CASE("top-k is exact for every unsigned type, and bool") { check_types({u64, u8, u32, u16, boolean}); }

TEST_CASE("top-k is exact on either side of each routine's bounds on k") {
  // Each is the last k that suits some size: of a state or a plane, the keys that select sorts, its list of
  // groups, or radix's one run, one merge and two.
  std::size_t turn = 0;
  for (const std::int64_t last :
       {1, 16, 32, 64, 112, 128, 256, 496, 1024, 1821, 2048, 2556, 3166, 3808, 4096, 7282, 8192}) {
    for (const std::int64_t k : {last, last + 1}) {
      // Groups need 16 elements for each of the k, and these do not divide the row.
      const std::int64_t extent = k <= 32 ? 1004 : (k <= 4097 ? 16 * k + 76 : 2 * k / 4 * 4);
      check_routines({top(k), {f32, {k <= 257 ? 2 : 1, extent}}}, 5 * turn++,
                     scaled(pattern_count, pattern_count, 3));
    }
  }
}

TEST_CASE("top-k is exact where the best elements lie a line apart, and lines do not divide the row") {
  // A floor that is guessed from each lane's best then lets far too many through.
  for (const std::int64_t k : {5, 16, 130}) {
    Case c{top(k), {i32, {2, 9001}}};
    c.bits = [](std::int64_t i) { return i % 32 == 7 ? 100 + i / 96 : i % 5; };
    Trial trial(c);
    for (const std::string& plan : topk_plans_of(c)) trial.check(plan);
  }
}

TEST_CASE("top-k of a whole row, or nearly, sorts it") {
  std::size_t turn = 0;
  for (const std::int64_t extent : {1, 2, 31, 33, 257, 1023, 1024, 1025, 2048, 2049, 8192, 8193})
    check_routines({top(extent, true), {f16, {2, extent}}}, 3 * turn++,
                   scaled(pattern_count, pattern_count, 2));
  for (const std::int64_t k : {1999, 2000, 2999}) check_routines({top(k), {f32, {2, 3000}}}, 3 * turn++);
  const std::int64_t many_merges = scaled(600'001, 40'001, 8197);
  check_routines({top(many_merges, true), {f16, {many_merges}}});
}

TEST_CASE("top-k is exact through several levels of groups") {
  const Case c{top(7), {f32, {2, scaled(1'100'044, 1'100'044, 70'044)}}};
  std::vector<std::string> plans = topk_plans_of(c);
  std::erase_if(plans,
                [](const std::string& plan) { return !plan.starts_with("select") || plan.ends_with("-g1"); });
  plans.emplace_back("inferred");
  for (std::size_t turn = 0; turn < pattern_count; turn += scaled(2, 2, 1)) check_pattern(c, turn, plans);
}

TEST_CASE("top-k of no entries, or of no rows, writes nothing") {
  for (const Case& c :
       {Case{top(0), {f32, {3, 100}}}, Case{top(0), {f32, {3, 0}}}, Case{top(50), {f32, {0, 100}}}})
    Trial(c).check("inferred");
}

TEST_CASE("top-k is exact along strided, reversed and broadcast axes") {
  const std::vector<std::pair<TensorSpec, int>> layouts{{{f32, {700, 3}}, 0},
                                                        {{f32, {2, 701}, {1500, 2}}, 1},
                                                        {{f32, {2, 700}, {700, -1}}, 1},
                                                        {{f32, {2, 700}, {1, 0}}, 1},
                                                        {{f32, {3, 700}, {0, 1}}, 1},
                                                        {{f32, {2, 700}, {-703, 1}}, 1},
                                                        {{f32, {2, 700, 2}, {-1500, -2, 1}}, 1}};
  for (std::size_t turn = 0; turn < layouts.size(); ++turn) {
    Case c{top(35), layouts[turn].first, {.axes = Axes{layouts[turn].second}}};
    c.misalignment = c.output_misalignment = static_cast<int>(turn % 2);
    c.output_layout = rotate(output_layouts, turn);
    check_routines(c, 0, 2);
  }
}

TEST_CASE("top-k ranks what a fused read gives") {
  constexpr std::int64_t extent = 900, k = 40;
  const Operation weighted = fuse_read(ops::topk_with_indices(k), 2,
                                       [](const Values& x) { return cast(f32, x[0]) * cast(f32, x[1]); });
  const DeviceTensor x = small_numbers({bf16, {2, extent}}, 1);
  const DeviceTensor weights = small_numbers({i8, {extent}}, 2, 1);
  const Numbers xs = x.values(), ws = weights.values();
  Numbers values, indices;
  for (const std::int64_t row : {0, 1}) {
    const auto product = [&](std::int64_t i) { return xs[row * extent + i] * ws[i]; };
    Extents order(extent);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, product);
    for (const std::int64_t i : std::span(order).first(k)) {
      values.push_back(product(i));
      indices.push_back(static_cast<double>(i));
    }
  }
  for (const std::string& plan :
       routine_plans(device().info(), {weighted, {x.tensor().spec, weights.tensor().spec}})) {
    const std::vector<DeviceTensor> outputs =
        launch(weighted, {x.tensor(), weights.tensor()}, {.strategy = plan});
    CHECK_MESSAGE(outputs.at(0).values() == values, plan);
    CHECK_MESSAGE(outputs.at(1).values() == indices, plan);
  }
}

TEST_CASE("64-bit addressing is right under top-k's routines") {
  for (const Case& c : {Case{top(33), {f32, {2, 1000}}}, Case{top(2090, true), {f64, {5000}}}}) {
    std::vector<std::string> plans = topk_plans_of(c);
    std::ranges::transform(plans, plans.begin(), widened);
    for (const std::size_t turn : {0, 1, 2}) check_pattern(c, turn, plans);
  }
}

TEST_CASE("top-k does not mind what its workspace held") {
  const Case c{top(40), {f32, {2, 5000}}};
  Trial trial(c);
  for (const std::string& plan : topk_plans_of(c)) {
    const Memory workspace(device(), Reduction(device(), request_of(c, plan)).workspace_bytes());
    device().fill(workspace.data(), 0xFF, workspace.bytes());
    for (int run = 0; run < 2; ++run) trial.check(plan, {}, {workspace.data(), workspace.bytes()});
  }
}

TEST_CASE("a new k needs no new kernel") {
  const auto run = [](std::int64_t k) {
    const Case c{top(k), {f32, {1, 1000}}};
    Trial trial(c);
    for (const std::string& plan : topk_plans_of(c)) trial.check(Reduction(device(), request_of(c, plan)));
  };
  // Only the size of select's shared memory depends on k, and it has few.
  for (const std::int64_t k : {33, 300, 1000}) run(k);
  const std::size_t compiled = device().compile_count();
  for (const std::int64_t k : {34, 47, 100, 256, 299, 513, 999}) run(k);
  CHECK(device().compile_count() == compiled);
}

TEST_SUITE_END();

}  // namespace
}  // namespace cubefold::test
