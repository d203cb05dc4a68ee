#include "io/files.h"

#include <cubefold/ir/fail.h>
#include <cubefold/ir/text.h>

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <random>
#include <system_error>

namespace cubefold::io {
namespace {

namespace fs = std::filesystem;

std::string last_error() { return std::generic_category().message(errno); }

void write_parts(const fs::path& to, const char* mode, const OutputFile& file) {
  std::FILE* stream = std::fopen(to.c_str(), mode);
  if (stream == nullptr) invalid("cannot write {}: {}", file.path, last_error());
  bool written = true;
  for (const std::string_view part : file.parts) {
    written = written && (part.empty() || std::fwrite(part.data(), part.size(), 1, stream) == 1);
  }
  if (std::fclose(stream) != 0 || !written) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + file.path);
  }
}

/// A file's new contents beside it, until they take its place. Leaves nothing else behind.
class Replacement {
 public:
  explicit Replacement(const fs::path& target)
      : target_(target), fresh_(name_beside(target)), old_(name_beside(target)) {}
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() {
    std::error_code ignored;
    fs::remove(fresh_, ignored);
    fs::remove(old_, ignored);
  }

  const fs::path& target() const { return target_; }

  void write(const OutputFile& file) {
    existed_ = fs::exists(target_);
    if (existed_ && access(target_.c_str(), W_OK) != 0)
      invalid("cannot write {}: {}", file.path, last_error());
    write_parts(fresh_, "wbx", file);
    if (existed_) fs::permissions(fresh_, fs::status(target_).permissions());
  }

  void commit(bool undoable) {
    if (undoable && existed_) fs::rename(target_, old_);
    fs::rename(fresh_, target_);
  }

  void undo() {
    if (!existed_) fs::remove(target_);
    if (fs::exists(old_)) fs::rename(old_, target_);
  }

 private:
  static fs::path name_beside(const fs::path& target) {
    std::random_device random;
    return target.parent_path() / fmt::format(".cubefold-{:08x}{:08x}", random(), random());
  }

  fs::path target_;
  fs::path fresh_;
  fs::path old_;
  bool existed_ = false;
};

}  // namespace

std::ifstream open_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) invalid("cannot read {}: {}", path, last_error());
  if (fs::is_directory(path)) invalid("cannot read {}: it is a folder", path);
  return file;
}

std::optional<std::string> read_file(const std::string& path, std::size_t max_bytes) {
  std::ifstream file = open_file(path);
  std::string bytes;
  if (fs::is_regular_file(path)) {
    if (fs::file_size(path) > max_bytes) return std::nullopt;
    bytes.reserve(fs::file_size(path));
  }
  for (std::array<char, 1 << 16> block{}; file.read(block.data(), block.size()).gcount() > 0;) {
    if (bytes.size() + file.gcount() > max_bytes) return std::nullopt;
    bytes.append(block.data(), file.gcount());
  }
  if (file.bad()) invalid("cannot read {}: {}", path, last_error());
  return bytes;
}

std::string read_text(const std::string& path) {
  const std::optional<std::string> bytes = read_file(path, max_text_bytes);
  if (!bytes) invalid("{} is too long: a text file has at most {} MiB", path, max_text_bytes >> 20);
  std::string text;
  char previous = 0;
  for (const char c : *bytes) {
    if (c == 0) invalid("{} is not UTF-8 text: if it is UTF-16, save it again as UTF-8", path);
    if (c != '\n' || previous != '\r') text += c == '\r' ? '\n' : c;
    previous = c;
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return text;
}

void write_files(std::span<const OutputFile> files) {
  std::deque<Replacement> replacements;
  std::vector<const OutputFile*> streams;
  for (const OutputFile& file : files) {
    if (file.path.empty()) invalid("the name of an output file is empty");
    std::error_code error;
    const fs::file_status status = fs::status(file.path, error);
    if (!fs::status_known(status)) invalid("cannot write {}: {}", file.path, error.message());
    if (fs::is_directory(status)) invalid("cannot write {}: it is a folder", file.path);
    if (fs::is_other(status)) {
      streams.push_back(&file);
      continue;
    }
    const fs::path target = fs::weakly_canonical(fs::absolute(file.path));
    for (const Replacement& other : replacements) {
      if (other.target() == target) invalid("two outputs name the same file, {}", file.path);
    }
    replacements.emplace_back(target).write(file);
  }
  for (const OutputFile* file : streams) write_parts(file->path, "wb", *file);

  try {
    for (Replacement& replacement : replacements) replacement.commit(&replacement != &replacements.back());
  } catch (const fs::filesystem_error&) {
    for (Replacement& replacement : replacements) replacement.undo();
    throw;
  }
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

}  // namespace cubefold::io
