#include <cubefold/runtime/environment.h>
#include <cubefold/runtime/log.h>

#include <algorithm>
#include <cctype>
#include <cstdio>

namespace cubefold {

void log_text(std::string text) {
  if (const std::string setting = environment("CUBEFOLD_LOG"); setting.empty() || setting == "0") return;
  std::ranges::replace_if(text, [](unsigned char c) { return std::iscntrl(c) != 0; }, '?');
  std::fprintf(stderr, "cubefold: %s\n", text.c_str());
}

}  // namespace cubefold
