#include "bench/keys.h"

#include <cubefold/ir/fail.h>
#include <cubefold/reduce/keys.h>

#include "bench/random.h"
#include "io/text.h"
#include "reference/threads.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace cubefold::bench {
namespace {

std::int64_t draw(const Spread& spread, std::uint64_t bits) {
  if (spread.kind != Spread::Kind::Zipf) return static_cast<std::int64_t>(bits % spread.size);
  const double power = static_cast<double>(bits >> 11) * 0x1p-53;
  return static_cast<std::int64_t>(std::pow(static_cast<double>(spread.size), power)) - 1;
}

void sort_by_counting(std::vector<std::int32_t>& keys, std::int64_t size) {
  std::vector<std::int64_t> counts(size);
  for (const std::int32_t key : keys) ++counts[key];
  auto next = keys.begin();
  for (std::int32_t key = 0; key < size; ++key) next = std::fill_n(next, counts[key], key);
}

}  // namespace

Spread parse_spread(std::string_view text) {
  constexpr std::array<std::string_view, 3> names{"uniform", "sorted", "zipf"};
  const std::vector<std::string_view> parts = io::split(text, ":");
  const auto* found = parts.size() == 2 ? std::ranges::find(names, parts[0]) : names.end();
  if (found == names.end())
    invalid("param: '{}' gives no spread of keys: use uniform:K, sorted:K or zipf:K", text);
  const std::int64_t size = io::parse_integer(parts[1], "param");
  if (size < 1 || size > Keys::max_size)
    invalid("param: there are {} keys: use 1 to {}", size, Keys::max_size);
  return {static_cast<Spread::Kind>(found - names.begin()), size};
}

std::vector<std::int32_t> make_keys(const Spread& spread, std::int64_t count) {
  constexpr std::uint64_t seed = std::uint64_t{1} << 57;  // past the steps that data and lengths take
  std::vector<std::int32_t> keys(count);
  reference::Threads(count).for_ranges(count, 1 << 16, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i)
      keys[i] = static_cast<std::int32_t>(draw(spread, random_bits(seed + i)));
  });
  if (spread.kind == Spread::Kind::Sorted) sort_by_counting(keys, spread.size);
  return keys;
}

}  // namespace cubefold::bench
