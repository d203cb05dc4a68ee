#include <cubefold/codegen/nvidia_tools.h>
#include <cubefold/ir/fail.h>

#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Process.h>
#include <llvm/Support/Program.h>

#include <fstream>
#include <iterator>

namespace cubefold {
namespace {

/// A private file, which is removed with this.
class TemporaryFile {
 public:
  explicit TemporaryFile(const char* ending, const std::string& bytes = "") {
    const std::error_code error = llvm::sys::fs::createTemporaryFile("cubefold", ending, path_);
    if (error) fail(ErrorCode::Device, "cannot make a temporary file: {}", error.message());
    std::ofstream(path().str(), std::ios::binary) << bytes;
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { std::remove(path_.c_str()); }

  llvm::StringRef path() const { return path_; }
  std::string read() const {
    std::ifstream file(path().str(), std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

 private:
  llvm::SmallString<128> path_;
};

std::string find_program(const char* name) {
  if (const auto on_path = llvm::sys::findProgramByName(name)) return *on_path;
  const std::string folder = llvm::sys::Process::GetEnv("CUDA_HOME").value_or("/usr/local/cuda") + "/bin";
  if (const auto in_toolkit = llvm::sys::findProgramByName(name, {folder})) return *in_toolkit;
  unsupported(
      "this needs NVIDIA's {}, which is neither on the PATH nor in {}: install the CUDA toolkit, or set "
      "CUDA_HOME to it",
      name, folder);
}

struct Printed {
  std::string out, err;
};

Printed run(const char* name, std::vector<llvm::StringRef> arguments) {
  const std::string program = find_program(name);
  arguments.insert(arguments.begin(), program);
  const TemporaryFile out("out"), err("err");
  std::string trouble;
  const int status = llvm::sys::ExecuteAndWait(program, arguments, std::nullopt,
                                               {llvm::StringRef(), out.path(), err.path()}, 0, 0, &trouble);
  Printed printed{out.read(), err.read()};
  if (status != 0) {
    fail(ErrorCode::Device, "{} failed with status {}: {}{}", program, status, trouble,
         printed.err.substr(0, printed.err.find('\n')));
  }
  return printed;
}

}  // namespace

Assembled run_ptxas(const Kernel& kernel, const Target& target, Notes notes) {
  const TemporaryFile ptx("ptx", compile(kernel, target, Stage::Object, notes)), cubin("cubin");
  std::vector<llvm::StringRef> arguments{"--verbose", "--gpu-name", target.name,
                                         "-o",        cubin.path(), ptx.path()};
  if (notes == Notes::Lines) arguments.emplace_back("--generate-line-info");
  std::string report = run("ptxas", arguments).err;
  return {cubin.read(), std::move(report)};
}

std::string run_nvdisasm(const std::string& cubin, Notes notes) {
  const TemporaryFile file("cubin", cubin);
  std::vector<llvm::StringRef> arguments{"--print-code", file.path()};
  if (notes == Notes::Lines) arguments.emplace_back("--print-line-info");
  return run("nvdisasm", arguments).out;
}

}  // namespace cubefold
