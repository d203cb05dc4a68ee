// A folder for one test's files, and a way to run the command in it.
#pragma once

#include "io/npy.h"
#include "io/temporary_folder.h"

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace cubefold::test {

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

class Sandbox {
 public:
  std::string path(const std::string& name) const { return folder_.path() / name; }
  /// Gives the file's path.
  std::string write(const std::string& name, std::string_view bytes) const;
  /// Writes a .npy file.
  template <class T>
  void save(const std::string& name, const TensorSpec& spec, const std::vector<T>& values) const {
    write(name, io::npy_header(spec) + bytes_of(values));
  }
  std::string read(const std::string& name) const;
  /// The names of the files here, in order and between spaces.
  std::string listing() const;

  /// Runs a shell command here, with $BUILD naming the build folder and `cubefold` on the path.
  Outcome shell(const std::string& command) const;
  /// Runs `cubefold`, with the arguments as a shell splits them.
  Outcome run(const std::string& arguments) const;
  /// Gives what it prints, and checks that it succeeds.
  std::string output(const std::string& arguments) const;
  /// Checks that it exits with status 2 and one line that holds each of the words.
  void check_refused(const std::string& arguments, std::initializer_list<std::string_view> words) const;

 private:
  io::TemporaryFolder folder_;
};

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace cubefold::test
