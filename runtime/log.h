// What $CUBEFOLD_LOG shows. Internal.
#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

namespace cubefold {

/// Writes one line to standard error if $CUBEFOLD_LOG is set to anything but 0.
void log_text(std::string text);

template <class... Args>
void log_line(fmt::format_string<Args...> format, Args&&... args) {
  log_text(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace cubefold
