// Functions that are traced on scalars, and called on lines.
#include <cubefold/ir/dsl.h>
#include <cubefold/ir/function.h>

#include "support/devices.h"
#include "support/errors.h"

#include <numeric>

namespace cubefold::test {
namespace {

using Arguments = std::vector<Value>;

/// Of the numbers 1 to 16, in lines of 1, 4 and 16 lanes.
void check_gives(const std::function<Value(const Value&)>& body, const std::function<int(int)>& expected) {
  const Function function({i32}, [&](const Arguments& x) { return Arguments{body(x[0])}; });
  std::vector<int> numbers(16), due;
  std::iota(numbers.begin(), numbers.end(), 1);
  for (const int number : numbers) due.push_back(expected(number));
  for (const int lanes : {1, 4, 16}) {
    const Kernel kernel = trace("call", CubeDim{1}, [&] {
      const Buffer data = buffer("data", i32.line(lanes));
      data.store(cube_pos(), function({data.load(cube_pos())})[0]);
    });
    const Memory data(device(), std::span(numbers));
    device().load(kernel)->launch(16 / lanes, std::array{data.argument()});
    CHECK_MESSAGE(data.read<int>() == due, lanes, " lanes");
  }
}

TEST_SUITE_BEGIN("device");

TEST_CASE("each lane of a function takes its own branches and leaves loops in its own time") {
  const auto collatz_steps = [](const Value& x) {
    const Variable steps(constant(i32, 0));
    if_(x != 9, [&] {
      const Variable n(x);
      loop([&] {
        if_else(
            n.get() % 2 == 0, [&] { n.set(n.get() / 2); },
            [&] {
              break_if(n.get() == 1);
              n.set(3 * n.get() + 1);
            });
        steps.set(steps.get() + 1);
      });
    });
    return steps.get();
  };
  check_gives(collatz_steps,
              [](int n) { return std::array{0, 1, 7, 2, 5, 8, 16, 3, 0, 6, 14, 9, 9, 17, 17, 4}.at(n - 1); });
}

TEST_CASE("a function with an array of its own is inlined for each lane") {
  const auto look_up = [](const Value& x) {
    const Buffer table = private_array(i32, 3);
    for (int i = 0; i < 3; ++i) table.store(i, x * (i + 1));
    return table.load(x % 3);
  };
  check_gives(look_up, [](int n) { return n * (n % 3 + 1); });
}

TEST_SUITE_END();

TEST_CASE("a function knows which parameters it uses") {
  const Function second({f32, u8}, [](const Arguments& x) {
    x[0] + 1;
    return Arguments{cast(f64, x[1])};
  });
  CHECK_FALSE(second.uses(0));
  CHECK(second.uses(1));
  CHECK(second.result_types() == std::vector{f64});
}

TEST_CASE("a function cannot declare a kernel's parameter") {
  check_error(ErrorCode::Invalid, {"function_test.cpp", "arguments"},
              [] { Function({}, [](const Arguments& /*none*/) { return Arguments{scalar("x", f32)}; }); });
}

}  // namespace
}  // namespace cubefold::test
