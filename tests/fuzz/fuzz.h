// What the fuzz targets share. Each defines `fuzz`, and libFuzzer calls it. docs/testing.md says how to run
// them.
#pragma once

#include <cubefold/ir/error.h>

#include "io/temporary_folder.h"

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <string_view>

namespace cubefold::test {

void fuzz(std::string_view input);

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "not so: %s\n", what);
  std::abort();
}

/// What `read` gives, or nothing if it refuses its input as it should: as Invalid, in one line.
template <class Read>
auto unless_refused(Read read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error& error) {
    require(error.code() == ErrorCode::Invalid, "bad input is Invalid");
    require(std::string_view(error.what()).find('\n') == std::string_view::npos, "a message is one line");
    return std::nullopt;
  }
}

/// The same folder for the whole run.
inline const std::filesystem::path& folder() {
  static const io::TemporaryFolder made;
  return made.path();
}

inline std::string save(const std::string& name, std::string_view bytes) {
  require(!(std::ofstream(folder() / name, std::ios::binary) << bytes << std::flush).fail(), "it is saved");
  return folder() / name;
}

}  // namespace cubefold::test
