// The rules that a program which embeds the library can count on.
#include <cubefold/reduce/reduce.h>
#include <cubefold/runtime/cuda_driver.h>

#include "support/children.h"
#include "support/devices.h"

#include <doctest/doctest.h>
#ifdef __x86_64__
#include <pmmintrin.h>
#endif

#include <atomic>
#include <cfenv>
#include <map>
#include <thread>

namespace cubefold::test {
namespace {

float reduce_ones(Device& on, const Operation& operation, std::int64_t length, Stream stream = {},
                  const Options& options = {}) {
  const std::vector<float> ones(length, 1);
  const Memory x(on, std::span(ones)), y(on, sizeof(float));
  reduce(on, operation, {x.data(), {f32, {length}}}, {y.data(), {f32, {}}}, options, stream);
  return y.read<float>(stream)[0];
}

/// Makes the thread round upward and, where we know how, flush denormals.
void spoil_float_mode() {
  std::fesetround(FE_UPWARD);
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
}

bool is_simulated() { return device().info().name.starts_with("sim"); }

}  // namespace

TEST_SUITE("device") {
  TEST_CASE("threads reduce on streams of their own at once") {
    std::atomic<int> wrong{0};
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([&, length = 70'000 + i % 2] {
        const Stream stream = device().create_stream();
        for (int turn = 0; turn < 5; ++turn)
          wrong += reduce_ones(device(), ops::sum(), length, stream) != length ? 1 : 0;
        device().destroy_stream(stream);
      });
    }
    for (std::thread& thread : threads) thread.join();
    CHECK(wrong == 0);
  }

  TEST_CASE("tuning and workspaces take the host's memory, on the caller's stream") {
    const Stream stream = device().create_stream();
    static std::map<void*, std::size_t> held;
    static std::size_t largest = 0;
    const Host host{.allocate =
                        [stream](std::size_t bytes, Stream on) {
                          CHECK(on.handle == stream.handle);
                          void* data = device().allocate(bytes);
                          device().fill(data, 0xFF, bytes, on);
                          largest = std::max(largest, held[data] = bytes);
                          return data;
                        },
                    .release =
                        [](void* data, Stream /*on*/) {
                          CHECK(held.erase(data) == 1);
                          device().release(data);
                        }};
    if (is_simulated()) {
      CHECK_THROWS_WITH(open_device("sim", host), doctest::Contains("takes no allocator"));
      return;
    }
    Device& hosted = open_device(device().info().name, host);
    const std::int64_t length = 1 << 20;
    CHECK(!tune(hosted, {ops::max(), {{f32, {length}}}}, stream).from_cache);
    CHECK(largest >= length * sizeof(float));
    CHECK(reduce_ones(hosted, ops::sum(), length, stream) == length);
    CHECK(held.size() <= 1);  // the stream's block of scratch
    device().destroy_stream(stream);
  }
}

TEST_SUITE("cuda") {
  TEST_CASE("the caller's CUDA context stays current, and may be the one to work in") {
    const gpu::Library library{dlopen("libcuda.so.1", RTLD_NOW), "the NVIDIA driver", ""};
    gpu::Call<gpu::Handle*, unsigned, int> create = nullptr;
    gpu::Call<gpu::Handle> set_current = nullptr;
    library.bind(create, "cuCtxCreate_v2");
    library.bind(set_current, "cuCtxSetCurrent");
    const auto current = [] {
      gpu::Handle context = nullptr;
      cuda::driver().cuCtxGetCurrent(&context);
      return context;
    };
    gpu::Handle before = current();
    gpu::Handle own = nullptr;
    REQUIRE(create(&own, 0, 0) == gpu::success);
    CHECK(reduce_ones(device(), ops::sum(), 1 << 20) == 1 << 20);
    CHECK(current() == own);

    gpu::Handle stream = nullptr;
    REQUIRE(cuda::driver().create_stream(&stream, gpu::stream_non_blocking) == gpu::success);
    CHECK(reduce_ones(open_device("cuda", {.context = own}), ops::sum(), 1 << 20, {stream}) == 1 << 20);
    CHECK(current() == own);
    set_current(before);
  }
}

TEST_CASE("a host's half-given parts are refused") {
  CHECK_THROWS_WITH(open_device("cpu", {.release = [](void*, Stream) {}}),
                    doctest::Contains("both allocate and release"));
  CHECK_THROWS_WITH(open_device("cpu", {.threads = 2}), doctest::Contains("both parallel_for"));
  int context = 0;
  CHECK_THROWS_WITH(open_device("cpu", {.context = &context}), doctest::Contains("takes no context"));
}

TEST_CASE("a host's allocator that has no room gives OutOfMemory") {
  Device& hosted = open_device("cpu", {.allocate = [](std::size_t, Stream) -> void* { return nullptr; },
                                       .release = [](void*, Stream) {}});
  CHECK_THROWS_WITH(hosted.allocate_on({}, 100), "the host's allocator has no room for 100 bytes");
}

TEST_CASE("the host's floating-point mode changes no result, and stays as it was") {
  const auto on_a_spoiled_thread = [](std::size_t count, const std::function<void(std::size_t)>& task) {
    std::jthread([&] {
      spoil_float_mode();
      for (std::size_t i = 0; i < count; ++i) task(i);
    });
  };
  Device& pooled = open_device("cpu", {.parallel_for = on_a_spoiled_thread, .threads = 4});
  using Bits = std::vector<std::uint32_t>;
  constexpr std::uint32_t one = 0x3F80'0000, least = 1;
  for (Device* on : {&open_device("cpu"), &open_device("sim"), &pooled}) {
    INFO(on->info().name);
    const std::int64_t length = on == &pooled ? 1 << 18 : 1 << 10;
    Bits rows(2 * length, least), sums(2);
    rows[0] = one;
    std::jthread([&] {
      spoil_float_mode();
      reduce(*on, ops::sum(), {rows.data(), {f32, {2, length}}}, {sums.data(), {f32, {2}}},
             {.axes = Axes{1}});
      const volatile float large = 1, small = 0x1p-40F;
      CHECK(large + small > large);
    }).join();
    CHECK(sums == Bits{one, static_cast<std::uint32_t>(length)});
  }
}

TEST_CASE("a child forked while another thread prepares the same call still reduces") {
  Device& cpu = open_device("cpu");
  const std::int64_t length = 1 << 20;
  REQUIRE(reduce_ones(cpu, ops::sum(), length) == length);  // starts the threads that the child will lack
  std::atomic<bool> is_tracing{false};
  const Operation slow = fuse_read(ops::sum(), 1, [&](const Values& x) {
    if (!is_tracing.exchange(true)) {
      is_tracing.notify_all();
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }
    return x[0] * 2;
  });
  std::thread other([&] { reduce_ones(cpu, slow, length); });
  is_tracing.wait(false);
  const pid_t child = start_child([&] {
    alarm(60);  // a deadlock fails
    return reduce_ones(cpu, slow, length) == 2 * length;
  });
  other.join();
  CHECK(finish_child(child) == 0);
}

}  // namespace cubefold::test
