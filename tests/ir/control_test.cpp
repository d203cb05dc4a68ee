// Positions, variables, ifs and loops.
#include <cubefold/codegen/compile.h>

#include "ir/harness.h"
#include "support/errors.h"

#include <doctest/doctest.h>

namespace cubefold::test {
namespace {

using Index = std::size_t;

/// Breaks from inside ifs, in loops inside loops, after a different number of rounds in each unit.
Value tangle(const Value& seed) {
  const Variable x(seed), steps(constant(u32, 0));
  loop([&] {
    break_if(x.get() <= 1);
    if_else(
        x.get() % 2 == 0,
        [&] {
          loop([&] {
            x.set(x.get() / 2);
            if_(x.get() % 2 == 1, [&] { break_if(x.get() != 7); });
            steps.set(steps.get() + 100);
          });
        },
        [&] {
          if_(x.get() % 5 == 0, [&] { break_if(steps.get() > 300); });
          x.set(3 * x.get() + 1);
        });
    steps.set(steps.get() + 1);
  });
  return steps.get() + (x.get() << 16);
}

std::uint32_t tangle(std::uint32_t x) {
  std::uint32_t steps = 0;
  for (; x > 1; ++steps) {
    if (x % 2 == 0) {
      for (x /= 2; x % 2 == 0 || x == 7; x /= 2) steps += 100;
    } else {
      if (x % 5 == 0 && steps > 300) break;
      x = 3 * x + 1;
    }
  }
  return steps + (x << 16);
}

TEST_CASE("variables of any type stay in registers around a loop") {
  for (const Type type : {boolean, boolean.line(48), f16.line(3), u8.line(192)}) {
    const Kernel kernel = trace("carry", CubeDim{1}, [&] {
      const Buffer data = buffer("data", type);
      const Variable least(data.load(0));
      for_range(1, scalar("count", u32), 1,
                [&](const Value& i) { least.set(min(least.get(), data.load(i))); });
      data.store(0, least.get());
    });
    for (const char* target : {"sm_90", "cpu"})
      CHECK_MESSAGE(compile(kernel, parse_target(target), Stage::Llvm).find("alloca") == std::string::npos,
                    to_string(type));
  }
}

}  // namespace

TEST_SUITE("device") {
  TEST_CASE("units know their positions") {
    const Index plane = device().info().target.plane_dim;
    for (const Index cube : {1, 50, 1024}) {
      Results results(3 * cube);
      results.check(trace("positions", CubeDim{static_cast<int>(cube)}, [&] {
        results.expect("unit_pos", unit_pos(), [&](Index u, Index) { return u % cube; });
        results.expect("cube_pos", cube_pos(), [&](Index u, Index) { return u / cube; });
        results.expect("cube_count", cube_count(), [](Index, Index) { return 3; });
        results.expect("unit_count", unit_count(), [&](Index, Index) { return 3 * cube; });
        results.expect("plane_dim", plane_dim(), [&](Index, Index) { return plane; });
        results.expect("plane_pos", plane_pos(), [&](Index u, Index) { return u % cube / plane; });
        results.expect("unit_pos_plane", unit_pos_plane(), [&](Index u, Index) { return u % cube % plane; });
      }));
    }
  }

  TEST_CASE("a launch that is larger than the device takes is refused") {
    const auto program = device().load(trace("idle", CubeDim{1024}, [] {}));
    const bool counts_units = device().info().target.backend == Backend::Amdgpu;
    const std::uint32_t most = counts_units ? UINT32_MAX / 1024 : max_cubes;
    check_error(ErrorCode::Invalid, {"'idle'", "at most " + std::to_string(most) + " cubes"},
                [&] { program->launch(most + 1, {}); });
  }

  TEST_CASE("each unit takes its own way through nested ifs and loops") {
    Results results(300);
    results.check(trace("control", CubeDim{100}, [&] {
      const Value i = absolute_pos();
      results.expect("tangle", tangle(i),
                     [](Index u, Index) { return tangle(static_cast<std::uint32_t>(u)); });

      const Variable total(constant(i64.line(3), 0));
      const Value outer = cast(i64, i) * iota(i64.line(3));
      for_range(constant(i32, -2), cast(i32, i % 7) - 3, 1, [&](const Value&) {
        for_range(0, 5, 2, [&](const Value&) { total.set(total.get() + outer + 1); });
      });
      results.expect("a value from outside lasts through every round", total.get(),
                     [](Index u, Index l) { return (std::max<Index>(u % 7, 1) - 1) * 3 * (u * l + 1); });

      const Variable a(i), b(i + 1);
      for_range(0, i % 3, 1, [&](const Value&) {
        const Value was = a.get();
        a.set(b.get());
        b.set(was);
      });
      results.expect("a value outlives a set of its variable", b.get(),
                     [](Index u, Index) { return u % 3 == 1 ? u : u + 1; });

      const Variable taken(constant(boolean, 0));
      if_else(cube_pos() == 1, [] {}, [&] { taken.set(true); });
      if_(cube_count() == 0, [&] { loop([] {}); });
      results.expect("branches that a whole cube skips", taken.get(),
                     [](Index u, Index) { return u / 100 != 1; });
    }));
  }
}

}  // namespace cubefold::test
