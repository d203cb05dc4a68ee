// The source lines that nodes came from, as a reader is shown them. Internal.
#pragma once

#include <cubefold/reduce/inspect.h>

#include <map>

namespace cubefold {

/// Whether the line is part of an operation, a user's or a built-in one, and not of the routine around it.
bool is_authors(Where where);

/// The file as its compiler named it, or one of the library's from the top of its sources.
std::string short_file_name(Where where);

/// "[combine] moments.py:12".
std::string name_of(const Origin& origin);

/// Equal for the origins that are alike, whichever copy of a name they point to.
using OriginKey = std::tuple<std::string_view, std::uint32_t, std::string_view>;
inline OriginKey key_of(const Origin& origin) {
  return {origin.where.file_name(), origin.where.line(), origin.stage};
}

/// The text of source lines. Each file is read once.
class Sources {
 public:
  explicit Sources(SourceLines given) : given_(std::move(given)) {}

  /// Without its indentation and its control characters. Empty if the file is not there.
  std::string text(Where where);

 private:
  SourceLines given_;
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace cubefold
