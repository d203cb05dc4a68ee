// Input past a stated limit is refused before it costs memory or time.
#include <cubefold/autotune/cache.h>
#include <cubefold/ir/dsl.h>
#include <cubefold/ir/text.h>
#include <cubefold/reduce/reduce.h>
#include <cubefold/runtime/store.h>

#include "io/files.h"
#include "io/npy.h"
#include "support/children.h"
#include "support/environment.h"

#include <doctest/doctest.h>
#include <fmt/core.h>
#include <sys/resource.h>

namespace cubefold::test {
namespace {

constexpr std::size_t mib = std::size_t{1} << 20, tib = std::size_t{1} << 40;

/// Checks that `holds` is true in a process that may map so many bytes more, and that cannot run for ever.
void check_capped(const std::function<bool()>& holds, std::size_t bytes = 32 * mib) {
  const pid_t child = start_child([&] {
    std::size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlim_t cap = pages * sysconf(_SC_PAGESIZE) + bytes;
    const rlimit memory{cap, cap}, seconds{60, 60};
    return setrlimit(RLIMIT_AS, &memory) == 0 && setrlimit(RLIMIT_CPU, &seconds) == 0 && holds();
  });
  CHECK(finish_child(child) == 0);
}

void check_refused(const std::string& words, const std::function<void()>& action,
                   std::size_t bytes = 32 * mib) {
  INFO(words);
  const auto is_refused = [&] {
    try {
      action();
    } catch (const Error& error) {
      return error.code() == ErrorCode::Invalid &&
             std::string_view(error.what()).find(words) != std::string::npos;
    }
    return false;
  };
  check_capped(is_refused, bytes);
}

std::string repeated(std::string_view part, std::size_t times) {
  std::string text;
  for (std::size_t i = 0; i < times; ++i) text += part;
  return text;
}

struct WithFolder : CacheFolder {
  /// Zeros fill it up to `size`, and take no room on the disk.
  std::string file(std::string_view start, std::size_t size = 0, const std::string& name = "file") const {
    std::ofstream(path() / name, std::ios::binary) << start;
    std::filesystem::resize_file(path() / name, std::max(size, start.size()));
    return path() / name;
  }
};

TEST_CASE("a tensor past the limits is refused") {
  const auto check = [](const char* words, const Request& request) {
    check_refused(words, [&] { Reduction(open_device("sim"), request); });
  };
  check("at most 64 axes", {ops::sum(), {{f32, Extents(100'000, 1)}}});
  check("2^48", {ops::sum(), {{f32, Extents(max_rank, INT64_MAX)}}});
  check("2^48", {ops::sum(), {{f32, {2}, {INT64_MIN}}}});
  check("only 5 elements", {ops::topk(INT64_MAX), {{f32, {5}}}});
  check("at most 32 tensors", {together(std::vector(max_rank, ops::sum())), {{f32, {5}}}});
}

TEST_CASE("a kernel past the limits is refused, as text") {
  const auto check = [](const char* words, const std::string& nodes, std::size_t bytes = 32 * mib) {
    const std::string text = "cubefold ir 1\nkernel \"k\" cube_dim 1\n" + nodes + "end\n";
    check_refused(words, [&] { parse_kernel(text); }, bytes);
  };
  check("nest at most 256", repeated("loop\n", 2 * max_nodes));
  check("at most 1048576 nodes", repeated("cube_barrier\n", 4 * max_nodes), 256 * mib);
  check("at most 64 MiB", std::string(max_text_bytes, '\n'));
  check("1 to 1024 lanes", "%0 = constant f64x2000000000 0\n");
  check("1 MiB", "%0 = shared f64x1024 length 18446744073709551615\n");
  check("operands", "%0 = unit_pos u32\n%1 = concat u32x2" + repeated(" %0", 10 * mib) + "\n");
  check("at most 1024 bytes", "%0 = scalar u32 \"" + std::string(40 * mib, 'x') + "\"\n");
  std::string parameters;
  for (std::size_t i = 0; i < max_nodes; ++i) parameters += fmt::format("%{} = scalar u32 \"\"\n", i);
  check("at most 500 parameters", parameters);
}

TEST_CASE("a trace that would never end is refused") {
  const auto check = [](const char* words, const Body& step, std::size_t bytes = 32 * mib) {
    const Body for_ever = [&] {
      while (true) step();
    };
    check_refused(words, [&] { trace("endless", CubeDim{1}, for_ever); }, bytes);
  };
  const Body deeper = [&] { loop(deeper); };
  check("nest at most 256", deeper);
  check("at most 1048576 nodes", unit_pos, 256 * mib);
  check("at most 500 parameters", [] { scalar("s", u32); });
}

TEST_CASE_FIXTURE(WithFolder, "a .npy file that claims too much is refused") {
  const auto check = [&](const char* words, const std::string& start, std::size_t size = 0) {
    check_refused(words, [saved = file(start, size)] { io::read_npy(saved); });
  };
  check("claims to be 4294967295 bytes", std::string("\x93NUMPY\2\0\xFF\xFF\xFF\xFF", 12), tib);
  check("at most 64 axes", io::npy_header({f32, Extents(20'000, 1)}));
  check("2^48", io::npy_header({f32, {INT64_MAX, INT64_MAX}}));
  check("truncated", io::npy_header({f64, {max_elements}}), tib);
  check("several arrays", io::npy_header({f32, {3}}), tib);
}

TEST_CASE_FIXTURE(WithFolder, "a text file that is too long, or never ends, is refused") {
  check_refused("at most 64 MiB", [&] { io::read_text(file("", max_text_bytes + 1)); });
  check_refused("at most 64 MiB", [] { io::read_text("/dev/zero"); }, 256 * mib);
}

TEST_CASE_FIXTURE(WithFolder, "an entry of the cache that is too long or too deep counts as absent") {
  const std::string name = Store::name_of("key", Store::record);
  file("{", tib, name);
  check_capped([&] { return !Store{path()}.read(name) && list_cache().records.empty(); });
  check_capped([long_one = std::string(64 * mib, '[')] { return !parse_record(long_one); });
  const std::string deep = "{\"key\":" + repeated("[", mib / 2) + repeated("]", mib / 2) + R"(,"a":0,"b":0})";
  check_capped([&] { return !parse_record(deep); }, 256 * mib);
}

TEST_CASE_FIXTURE(WithFolder, "a bundle that the cache cannot hold is refused whole") {
  const Setting small("CUBEFOLD_CACHE_MB", "1");
  const auto entry = [](int n, std::size_t bytes) {
    return fmt::format("{} {}\n{}", Store::name_of(std::to_string(n), Store::kernel), bytes,
                       std::string(bytes, 'x'));
  };
  std::string tiny_ones;
  for (int n = 0; n < 1000; ++n) tiny_ones += entry(n, 1);
  for (const std::string& entries : {entry(0, 40 * mib), entry(0, 1) + entry(1, 600'000), tiny_ones}) {
    const std::string bundle = fmt::format("cubefold-bundle 1 {}\n{}", hash(entries), entries);
    check_refused("raise CUBEFOLD_CACHE_MB", [&] { import_cache(bundle); });
    CHECK(std::filesystem::is_empty(path()));
  }
  check_capped([&] { return !io::read_file(file("cubefold-bundle 1 ", tib), max_bundle_bytes()); });
}

TEST_CASE("a record that contradicts itself is not read") {
  const auto is_read = [](const char* winner, const std::vector<Standing>& candidates) {
    Record record;
    record.winner = winner;
    record.candidates = candidates;
    return parse_record(to_json(record)).has_value();
  };
  CHECK(is_read("a", {{"a"}, {"b"}}));
  CHECK(!is_read("b", {{"a"}, {"b"}}));
  CHECK(!is_read("a", {}));
  CHECK(!is_read("a", {{.name = "a", .microseconds = {-1}}}));
}

}  // namespace
}  // namespace cubefold::test
