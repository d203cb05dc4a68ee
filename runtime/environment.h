// How the library reads its environment. Internal.
#pragma once

#include <cubefold/ir/fail.h>

#include <charconv>
#include <cstdlib>
#include <optional>
#include <string>

namespace cubefold {

/// A variable's value, which is empty if it is not set.
inline std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Nothing if the variable is empty. Throws Invalid unless it is a number of `things` from 1 to `most`.
inline std::optional<int> count_from_environment(const char* name, const char* things, int most) {
  const std::string text = environment(name);
  if (text.empty()) return std::nullopt;
  int count = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > most)
    invalid("{} is '{}': use a number of {} from 1 to {}", name, text, things, most);
  return count;
}

}  // namespace cubefold
