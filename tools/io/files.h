// Reading and writing whole files, with errors that name the path and the cause.
#pragma once

#include <fstream>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cubefold::io {

/// Throws Invalid if the file cannot be read.
std::ifstream open_file(const std::string& path);
/// Nothing, if the file or stream is longer than `max_bytes`.
std::optional<std::string> read_file(const std::string& path, std::size_t max_bytes);
/// The file's UTF-8 text, up to 64 MiB, without a byte-order mark and with each line ended by \n alone.
std::string read_text(const std::string& path);

struct OutputFile {
  std::string path;
  std::vector<std::string_view> parts;  ///< Written one after another.
};

/// Replaces all of the files or none: each is written aside, then renamed. A link is followed, and a pipe or
/// a device is written in place.
void write_files(std::span<const OutputFile> files);

/// Writes to standard output and flushes it. Throws if that fails.
void print(std::string_view text);

}  // namespace cubefold::io
