#include "support/seeds.h"

#include <cubefold/runtime/environment.h>
#include <cubefold/runtime/stopwatch.h>

#include "io/text.h"
#include "support/devices.h"

#include <doctest/doctest.h>

namespace cubefold::test {
namespace {

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const std::string text = environment(name);
  return text.empty() ? otherwise : io::parse_integer(text, name);
}

}  // namespace

std::int64_t count_or(std::int64_t usual) { return setting("CUBEFOLD_TEST_COUNT", usual); }

void for_seeds(std::string_view things, std::int64_t usual, const std::function<void(std::uint64_t)>& check) {
  const std::int64_t first = setting("CUBEFOLD_TEST_SEED", 0), count = count_or(usual);
  const double most_milliseconds = 1000.0 * setting("CUBEFOLD_TEST_SECONDS", INT32_MAX);
  const Stopwatch stopwatch;
  std::int64_t done = 0;
  for (; done < count && stopwatch.milliseconds() < most_milliseconds; ++done) {
    INFO("seed ", first + done);
    REQUIRE_NOTHROW(check(first + done));
  }
  CHECK(done > 0);
  fmt::print("{} {} on {}, from seed {}, in {:.1f} s\n", done, things, device().info().name, first,
             stopwatch.milliseconds() / 1000);
}

}  // namespace cubefold::test
