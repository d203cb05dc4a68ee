#include <cubefold/ir/lines.h>
#include <cubefold/reduce/api/inspect/sources.h>

#include <fmt/format.h>

#include <filesystem>
#include <fstream>

namespace cubefold {
namespace {

/// A longer file is not a source, and a longer line would hide the code beside it.
constexpr std::size_t max_source_bytes = std::size_t{16} << 20;
constexpr std::size_t max_line_bytes = 200;

/// "reduce/blocks/reader.cpp", for a file of the library's.
std::optional<std::string_view> within_library(std::string_view file) {
  constexpr std::string_view here = __FILE__;
  constexpr std::string_view top = here.substr(0, here.rfind("reduce/api/"));
  constexpr std::string_view headers = "include/cubefold/";
  if (const std::size_t at = file.rfind(headers); at != std::string_view::npos)
    return file.substr(at + headers.size());
  if (!file.starts_with(top)) return std::nullopt;
  file.remove_prefix(top.size());
  return file.starts_with("reduce/") || file.starts_with("ir/") ? std::optional(file) : std::nullopt;
}

/// Such as std::plus, or a constructor that a container calls.
bool is_standard(Where where) {
  return std::string_view(where.file_name()).find("/include/c++/") != std::string_view::npos;
}

std::vector<std::string> read_lines(const std::string& path) {
  std::error_code missing;  // or not a plain file, which gives the greatest size
  if (std::filesystem::file_size(path, missing) > max_source_bytes) return {};
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

}  // namespace

bool is_authors(Where where) {
  const std::optional<std::string_view> file = within_library(where.file_name());
  if (!file) return where.line() > 0 && !is_standard(where);
  return file->starts_with("reduce/operation/instructions/") ||
         file->starts_with("reduce/operation/functions/");
}

std::string short_file_name(Where where) {
  const std::string_view file = where.file_name();
  return printable(is_standard(where) ? file.substr(file.rfind("c++/"))
                                      : within_library(file).value_or(file));
}

std::string name_of(const Origin& origin) {
  if (origin.where.line() == 0) return "no one line";
  return fmt::format("{}{}:{}", *origin.stage != '\0' ? fmt::format("[{}] ", origin.stage) : "",
                     short_file_name(origin.where), origin.where.line());
}

std::string Sources::text(Where where) {
  std::string line;
  if (given_) {
    line = given_(where.file_name(), where.line());
  } else {
    const auto [file, is_new] = files_.try_emplace(where.file_name());
    if (is_new) file->second = read_lines(file->first);
    if (where.line() - 1 < file->second.size()) line = file->second[where.line() - 1];
  }
  std::string_view shown = trimmed(line);
  std::size_t end = std::min(shown.size(), max_line_bytes);
  while (end > 0 && end < shown.size() && (shown[end] & 0xC0) == 0x80) --end;  // not within a character
  return printable(shown.substr(0, end)) + (end < shown.size() ? "..." : "");
}

}  // namespace cubefold
