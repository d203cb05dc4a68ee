// Each of the simulator's checks on a single access or collective: a kernel broken on purpose, and its twin.
#include <cubefold/ir/interpreter/interpreter.h>

#include "ir/harness.h"
#include "support/errors.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <optional>
#include <thread>

namespace cubefold::test {
namespace {

Device& sim() { return open_device("sim"); }

void launch(const Kernel& kernel, const std::vector<Argument>& arguments, std::uint32_t cubes = 1) {
  sim().load(kernel)->launch(cubes, arguments);
}

/// Runs `body` in a cube of 64 units, on 64 written u32: first sound, then broken.
void check_twins(std::initializer_list<std::string_view> words,
                 const std::function<void(Buffer, bool)>& body) {
  const std::vector<std::uint32_t> zeros(64);
  const Memory data(sim(), std::span(zeros));
  const auto twin = [&](bool broken) {
    launch(trace("twin", CubeDim{64}, [&] { body(buffer("data", u32), broken); }), {data.argument()});
  };
  CHECK_NOTHROW(twin(false));
  check_error(ErrorCode::Fault, words, [&] { twin(true); });
}

Kernel copy_kernel() {
  return trace("copy", CubeDim{4}, [] {
    const Value x = input("from", u32).load(absolute_pos());
    buffer("to", u32).store(absolute_pos(), x);
  });
}

Argument part(const Memory& memory, std::size_t offset, std::size_t bytes) {
  return Argument::buffer(static_cast<const std::byte*>(memory.data()) + offset, bytes);
}

}  // namespace

TEST_CASE("sim says where a fault is") {
  std::array<std::uint32_t, 12> from{}, to{};
  const auto copy = [&](std::size_t bytes) {
    launch(copy_kernel(), {Argument::buffer(&from, bytes), Argument::buffer(&to, 48)}, 3);
  };
  CHECK_NOTHROW(copy(48));
  check_error(ErrorCode::Fault,
              {R"(kernel "copy", %7 (load), cube 2, unit 3: item 11 of input "from": out of bounds)"},
              [&] { copy(47); });
}

TEST_CASE("sim catches accesses out of bounds") {
  check_twins({"store", "item 64 of buffer \"data\"", "unit 63", "out of bounds"},
              [](const Buffer& data, bool broken) { data.store(unit_pos() + int{broken}, 1); });
  check_twins({"item -1", "out of bounds"},
              [](const Buffer& data, bool broken) { data.atomic_add(constant(i32, -int{broken}), 1); });
  check_twins({"out of bounds"}, [](const Buffer& data, bool broken) {
    data.atomic_add(constant(u64, broken ? 1ULL << 62 : 0), 1);  // times 4, this wraps to 0
  });
  check_twins({"of shared %", "out of bounds"},
              [](const Buffer&, bool broken) { shared_array(u8, broken ? 63 : 64).store(unit_pos(), 1); });
  check_twins({"of private %", "out of bounds"},
              [](const Buffer&, bool broken) { private_array(u8, 3).store(broken ? 3 : 2, 1); });
  check_twins({"prefetch", "item 64", "out of bounds"},
              [](const Buffer& data, bool broken) { data.prefetch(unit_pos() + int{broken}); });
  check_twins({"needs 12 bytes"}, [](const Buffer& data, bool broken) {
    private_array(u32, 4).store(0, data.load(62, 4, {.count = constant(u32, broken ? 3 : 2)}));
  });
}

TEST_CASE("sim holds arguments and copies to their allocation") {
  const std::array<std::uint32_t, 4> from{};
  const Memory small(sim(), 12);
  check_error(ErrorCode::Fault, {"out of bounds", "has 12"},
              [&] { launch(copy_kernel(), {Argument::buffer(&from, 16), part(small, 0, 16)}); });
  check_error(ErrorCode::Fault, {"out of bounds"}, [&] { sim().upload(small.data(), &from, 16); });
  check_error(ErrorCode::OutOfMemory, {"no room"}, [] { sim().allocate(~std::size_t{0}); });
}

TEST_CASE("sim catches misaligned accesses") {
  check_twins({"misaligned", "8 past a multiple of 16"}, [](const Buffer& data, bool broken) {
    private_array(u32, 4).store(0, data.load(2, 4, {.alignment = broken ? 16 : 8}));
  });
  const Memory from(sim(), 32), to(sim(), 16);
  sim().fill(from.data(), 0, 32);
  CHECK_NOTHROW(launch(copy_kernel(), {part(from, 4, 16), to.argument()}));
  check_error(ErrorCode::Fault, {"misaligned"},
              [&] { launch(copy_kernel(), {part(from, 2, 16), to.argument()}); });
}

TEST_CASE("sim catches reads of what nothing wrote") {
  check_twins({"of private %", "unit 9", "nothing has written"}, [](const Buffer& data, bool broken) {
    const Buffer own = private_array(u32, 2);
    if_(unit_pos() != (broken ? 9 : 64), [&] { own.store(1, 5); });
    data.store(unit_pos(), own.load(1));
  });
  check_twins({"atomic_add", "of shared %", "nothing has written"}, [](const Buffer&, bool broken) {
    const Buffer common = shared_array(u32, 64);
    if (!broken) common.store(unit_pos(), 0);
    common.atomic_add(unit_pos(), 1);
  });
  check_twins({"variable %", "unit 40", "nothing has written"}, [](const Buffer& data, bool broken) {
    std::optional<Variable> variable;
    if_(unit_pos() < (broken ? 40 : 64), [&] { variable.emplace(unit_pos()); });
    data.store(unit_pos(), variable->get());
  });
}

TEST_CASE("sim starts each cube with its arrays unwritten") {
  for (const auto declare : {shared_array, private_array}) {
    const Kernel kernel = trace("stale", CubeDim{1}, [&] {
      const Buffer array = declare(u32, 1, Where::current()), counter = buffer("counter", u32);
      if_(counter.atomic_add(0, 1) == 0, [&] { array.store(0, 1); });
      counter.atomic_add(0, array.load(0));
    });
    const auto run_cubes = [&](std::uint32_t cubes) {
      std::uint32_t counter = 0;
      launch(kernel, {Argument::buffer(&counter, 4)}, cubes);
    };
    CHECK_NOTHROW(run_cubes(1));
    check_error(ErrorCode::Fault, {"nothing has written"}, [&] { run_cubes(2); });
  }
}

TEST_CASE("sim knows which bytes of its own memory were written") {
  const Memory first(sim(), 16), second(sim(), 16), third(sim(), 16);
  const auto copy = [](const Memory& from, const Memory& to) {
    launch(copy_kernel(), {from.argument(), to.argument()});
  };
  sim().fill(first.data(), 7, 15);
  check_error(ErrorCode::Fault, {"item 3 of input \"from\"", "nothing has written"},
              [&] { copy(first, second); });
  sim().upload(static_cast<char*>(first.data()) + 15, "\7", 1);
  copy(first, second);
  copy(second, third);
  CHECK(third.read<char>() == std::vector<char>(16, 7));
}

TEST_CASE("sim catches a store to what the launch reads as an input") {
  const Memory data(sim(), 32);
  sim().fill(data.data(), 0, 32);
  CHECK_NOTHROW(launch(copy_kernel(), {data.argument(), part(data, 16, 16)}));
  check_error(ErrorCode::Fault, {"store", "as an input"},
              [&] { launch(copy_kernel(), {data.argument(), data.argument()}); });
  const Kernel store_first = trace("store first", CubeDim{1}, [] {
    const Buffer to = buffer("to", u32);
    to.store(0, 1);
    to.store(1, cast(u32, input("from", u8).load(3)));
  });
  check_error(ErrorCode::Fault, {"load", "as an input"},
              [&] { launch(store_first, {data.argument(), data.argument()}); });
}

TEST_CASE("sim catches collectives that only some units reach") {
  const std::vector<std::function<Value(Value)>> collectives{
      [](const Value& x) { return shuffle(x, 0); }, [](const Value& x) { return shuffle_xor(x, 1); },
      [](const Value& x) { return cast(u32, ballot(x > 3)); }, [](const Value& x) { return plane_max(x); },
      [](const Value& x) { return plane_barrier(), x; }};
  for (const auto& collective : collectives) {
    check_twins({"only some units of the plane", "unit 33 does not"}, [&](const Buffer& data, bool broken) {
      if_(unit_pos() < (broken ? 33 : 32), [&] { data.store(unit_pos(), collective(unit_pos())); });
    });
  }
  check_twins({"cube_barrier", "only some units of the cube", "unit 5 does not"},
              [](const Buffer&, bool broken) {
                for_range(0, select(unit_pos() == 5, constant(u32, broken ? 2 : 3), 3), 1,
                          [](const Value&) { cube_barrier(); });
              });
}

TEST_CASE("sim ends an endless loop, and refuses what is past its limits") {
  check_error(ErrorCode::Fault, {"has not ended"},
              [] { launch(trace("spin", CubeDim{1}, [] { loop([] {}); }), {}); });
  check_error(ErrorCode::Unsupported, {"at most"},
              [] { launch(trace("idle", CubeDim{1}, [] {}), {}, Interpreter::max_cubes + 1); });
  check_error(ErrorCode::Unsupported, {"1 GiB"}, [] {
    launch(trace("vast", CubeDim{1024}, [] { private_array(u8, max_array_bytes).store(0, 1); }), {});
  });
}

TEST_CASE("sim runs cubes in a shuffled order, the same each time and on any thread") {
  const Kernel kernel = trace("arrivals", CubeDim{1}, [] {
    const Value turn = buffer("counter", u32).atomic_add(0, 1);
    buffer("order", u32).store(turn, cube_pos());
  });
  std::array<std::vector<std::uint32_t>, 4> orders;
  {
    std::vector<std::jthread> threads;
    for (auto& order : orders) {
      threads.emplace_back([&] {
        const Memory counter(sim(), 4), cubes(sim(), 4000);
        sim().fill(counter.data(), 0, 4);
        launch(kernel, {counter.argument(), cubes.argument()}, 1000);
        order = cubes.read<std::uint32_t>();
      });
    }
  }
  CHECK(std::ranges::count(orders, orders[0]) == 4);
  CHECK_FALSE(std::ranges::is_sorted(orders[0]));
  CHECK(std::ranges::is_permutation(orders[0], tabulate(1000, [](std::size_t i) { return i; })));
}

}  // namespace cubefold::test
