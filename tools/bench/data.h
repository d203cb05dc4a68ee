// The data that benchmarks reduce.
#pragma once

#include <cubefold/ir/type.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace cubefold::bench {

enum class Pattern : std::uint8_t {
  /// Standard normal floats, integers from 0 to 119, and bools that are true once in 100,000, or half the
  /// time in an input after the first.
  Random,
  Ascending,
  Descending,
  Constant,
  TwoValued,
  Periodic,   ///< Ascends for 128 elements, again and again.
  Clustered,  ///< Differs in the last few bits alone.
  Masked,     ///< -inf, or the least integer, but for one element in 1,024.
  Nans,       ///< One element in 8 is a NaN of either sign, or the greatest integer.
  Fractions,  ///< Uniform from 0 to 1.
};

/// By its name in lower case, as "two-valued".
std::optional<Pattern> find_pattern(std::string_view name);

struct Data {
  Pattern pattern = Pattern::Random;
  std::int64_t stride = 1;  ///< Of the axis that the pattern runs along.
  std::int64_t period = 1;  ///< Elements of storage after which that axis starts again.
};

/// Sets `count` elements, on every core. Each depends on its type, its position and which input it is of.
void generate(Type type, std::int64_t count, std::byte* elements, std::size_t input = 0,
              const Data& data = {});

}  // namespace cubefold::bench
