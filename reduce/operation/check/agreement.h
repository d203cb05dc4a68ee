// Compares two ways of computing the same results, where there is no reference to say which is right.
// Internal.
#pragma once

#include <cubefold/ir/type.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace cubefold {

/// Elements of one type, as they lie in memory.
struct ElementSpan {
  Type type;
  std::span<const char> bytes;

  std::int64_t size() const { return std::ssize(bytes) / type.bytes(); }
  std::uint64_t bits(std::int64_t i) const;
  /// The shortest text that tells the element from all others.
  std::string text(std::int64_t i) const;
};

/// The first position at which they differ. Integers must be equal. Floats may differ in their last place,
/// and by `tolerance` times their size plus the median size, which allows for results that cancel. NaNs all
/// agree.
std::optional<std::int64_t> first_difference(const ElementSpan& a, const ElementSpan& b, double tolerance);

/// What reordering may change results by, if they are accumulated in these types.
double rounding_tolerance(std::span<const Type> state);

}  // namespace cubefold
