// The keys of a benchmark, and the rows that one gathers.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace cubefold::bench {

/// How keys from 0 to `size` - 1 are drawn.
struct Spread {
  enum class Kind : std::uint8_t {
    Uniform,
    Sorted,  ///< The uniform keys, in rising order.
    Zipf,    ///< A key's rank is the size to a uniform power, and key 0 has rank 1.
  };
  Kind kind = Kind::Uniform;
  std::int64_t size = 1;
};

/// Reads uniform:K, sorted:K or zipf:K. Throws Invalid for any other text.
Spread parse_spread(std::string_view text);

/// The keys are the same every time.
std::vector<std::int32_t> make_keys(const Spread& spread, std::int64_t count);

}  // namespace cubefold::bench
