#include <cubefold/ir/error.h>

#include <fmt/core.h>

namespace cubefold {

std::string printable(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    escaped += byte < 0x20 || byte == 0x7F ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return escaped;
}

}  // namespace cubefold
