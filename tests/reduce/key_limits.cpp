// What reductions by key and of gathered rows refuse, and how much workspace they take.
#include <cubefold/reduce/explain.h>

#include "reduce/key_cases.h"
#include "reduce/plans.h"
#include "reduce/segment_cases.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/trial.h"

#include <doctest/doctest.h>

namespace cubefold::test {
namespace {

TEST_SUITE_BEGIN("device");

/// Puts a bad value into one of the inputs that follow the data, and runs every routine. Each must name it in
/// one error, write nothing around the output, and leave the device usable.
void check_bad_position(const Case& c, std::size_t input, std::int64_t place, std::int64_t bad) {
  const DeviceTensor x =
      DeviceTensor::input(c.input, 0, [&](std::int64_t) { return encode(c.input.type, 1); });
  std::vector<DeviceTensor> positions = bounds_of(c);
  const std::vector<double> good = positions.at(input).values();
  positions[input] = DeviceTensor::input(positions[input].tensor().spec, 0, [&](std::int64_t i) {
    return i == place ? bad : static_cast<std::int64_t>(good[i]);
  });
  std::vector<const void*> inputs{x.data()};
  for (const DeviceTensor& each : positions) inputs.push_back(each.data());
  Trial trial(c);
  for (const std::string& plan : strategies_of(c)) {
    INFO(describe(c), " under ", plan, " with ", bad, " in input ", input + 1);
    const Reduction reduction(device(), request_of(c, plan));
    DeviceTensor y = DeviceTensor::output(reduction.outputs()[0]);
    DeviceTensor workspace =
        DeviceTensor::output({u8, {static_cast<std::int64_t>(reduction.workspace_bytes())}});
    bool has_returned = false;
    check_error(ErrorCode::Invalid, {std::to_string(bad)}, [&] {
      reduction.run(inputs, std::array{y.data()}, {}, {workspace.data(), reduction.workspace_bytes()});
      has_returned = true;
      device().synchronize();
    });
    CHECK(has_returned == (device().info().target.backend != Backend::Host));
    CHECK_NOTHROW(device().synchronize());
    y.download();
    workspace.download();
    CHECK((y.gaps_are_untouched() && workspace.gaps_are_untouched()));
    trial.check(reduction);
  }
}

constexpr std::int64_t past_u32 = (std::int64_t{1} << 32) + 1;

TEST_CASE("keys: a key at or past the size is an error under every routine") {
  Case c = by_key({{"sum"}, {f32, {1501}}}, 300, KeySpread::Holed);
  check_bad_position(c, 0, 0, 300);
  check_bad_position(c, 0, 1500, past_u32);
  c = by_key({{"sum"}, {f32, {1501}}}, 300, KeySpread::Sorted);
  c.bounds_type = i32;
  check_bad_position(c, 0, 1500, 2147483647);
  check_bad_position(by_key({{"argmax"}, {f32, {200, 3}}}, 4, KeySpread::Even), 0, 77, 4000);
}

TEST_CASE("keys: a gathered index outside the table is an error under every routine") {
  const Case keyed = gathered(by_key({{"sum"}, {f32, {700}}}, 6, KeySpread::Even), 50);
  const Case bags = gathered(cut({{"max"}, {f32, {700, 8}}}), 50);
  for (const Case& c : {keyed, bags}) {
    check_bad_position(c, 0, 0, -1);
    check_bad_position(c, 0, 333, 50);
    check_bad_position(c, 0, 699, past_u32);
  }
}

TEST_CASE("keys: bad grouped positions and offsets are an error under every routine") {
  const Case c = grouped(by_key({{"sum"}, {f32, {700, 2}}}, 6, KeySpread::Even));
  check_bad_position(c, 0, 5, -3);
  check_bad_position(c, 0, 699, 700);
  check_bad_position(c, 1, 6, 701);
}

TEST_CASE("keys: requests that make no sense are refused, with the reason") {
  const TensorSpec x{f32, {10, 2}}, keys{i32, {10}}, weights{f32, {10}};
  const Keys four{4};
  const Segments pairs{Segments::Form::Size, 2};
  const auto refuses = [](ErrorCode code, std::string_view word, const Request& request) {
    check_error(code, {word}, [&] { Reduction(device(), request); });
  };
  const auto invalid = std::bind_front(refuses, ErrorCode::Invalid);
  const auto unsupported = std::bind_front(refuses, ErrorCode::Unsupported);
  const Operation& sum = ops::sum();
  invalid("input", Request{sum, {x}, {.keys = four}});
  invalid("1-d", Request{sum, {x, weights}, {.keys = four}});
  invalid("1-d", Request{sum, {x, {i16, {10}}}, {.keys = four}});
  invalid("1-d", Request{sum, {x, {i32, {10, 2}}}, {.keys = four}});
  invalid("9", Request{sum, {x, {i32, {9}}}, {.keys = four}});
  invalid("axis", Request{sum, {x, keys}, {.axes = Axes{0, 1}, .keys = four}});
  invalid("size is -1", Request{sum, {x, keys}, {.keys = Keys{-1}}});
  invalid("size is", Request{sum, {x, keys}, {.keys = Keys{Keys::max_size + 1}}});
  invalid("shape", Request{sum, {x, keys}, {.keys = four}, {{f32, {5, 2}}}});
  invalid("both keys and segments", Request{sum, {x, keys}, {.segments = pairs, .keys = four}});
  invalid("grouped with 5", Request{sum, {x, keys, {i32, {6}}}, {.keys = Keys{4, true}}});
  invalid("for segments and keys", Request{sum, {x, keys}, {.gather = true}});
  invalid("for segments and keys", Request{sum, {x}, {.fill = 1}});
  invalid("indices to gather", Request{sum, {x, weights}, {.segments = pairs, .gather = true}});
  invalid("no rows", Request{sum, {{f32, {0, 2}}, keys}, {.segments = pairs, .gather = true}});
  invalid("weights are 1-d", Request{sum, {x, x, keys}, {.keys = four, .weights = true}});
  invalid("1 weights", Request{sum, {x, {f32, {1}}, keys}, {.keys = four, .weights = true}});
  invalid("takes no fill", Request{sum, {x, keys}, {.keys = four, .fill = 1, .into_output = true}});
  invalid("not a value of", Request{sum, {keys, keys}, {.keys = four, .fill = 0.5}});
  invalid("keys and their size", Request{ops::group(), {keys}});
  invalid("keys and their size", Request{ops::group(), {keys}, {.keys = four, .fill = 1}});
  unsupported("scan", Request{sum, {x, keys}, {.scan = Scan{}, .keys = four}});
  unsupported("fused function", Request{ops::softmax(), {x, keys}, {.keys = four}});
  for (const Operation& operation : {ops::argmax(), ops::topk(2)})
    unsupported("fold into its output", Request{operation, {x, keys}, {.keys = four, .into_output = true}});
}

TEST_CASE("keys: the workspace is about twice the input for single elements, and follows the keys for rows") {
  constexpr std::int64_t count = 1 << 24, spare = 4 << 20;
  for (const std::int64_t size : {std::int64_t{2}, std::int64_t{4096}, std::int64_t{1'000'000}, count}) {
    const auto workspace = [&](const Operation& operation, const TensorSpec& x) {
      const Reduction reduction(device(), {operation, {x, {i32, {count}}}, {.keys = Keys{size}}});
      return static_cast<std::int64_t>(reduction.workspace_bytes());
    };
    INFO(size, " keys");
    // Beside that, each key may have a state or an offset.
    for (const Operation& operation : {ops::sum(), ops::mean(), ops::argmax()})
      CHECK(workspace(operation, {f32, {count}}) <= count * 8 * 9 / 4 + size * 8 + spare);
    CHECK(workspace(ops::sum(), {f32, {count, 128}}) <= count * 4 * 8 + size * 8 + spare);
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace cubefold::test
