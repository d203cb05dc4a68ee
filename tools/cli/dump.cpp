// cubefold dump
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/explain.h>
#include <cubefold/reduce/inspect.h>

#include "cli/commands.h"
#include "io/files.h"
#include "io/text.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

namespace cubefold::cli {
namespace {

/// The best device's, unless that would compile for the CPU what may well be a GPU's kernel.
Target target_by_default(const std::string& path, const std::vector<Kernel>& kernels) {
  const Target& best = best_device().info().target;
  const int units = std::ranges::max_element(kernels, {}, &Kernel::cube_dim)->cube_dim;
  if (units > 1 && !best.is_gpu()) {
    invalid(
        "{} has cubes of {} units, as a GPU's kernels do, and this machine has no GPU: give --target, such "
        "as sm_90 or cpu",
        path, units);
  }
  return best;
}

KernelSet read_kernels(const std::string& path) {
  const std::string text = io::read_text(path);
  try {
    return parse_dump(text);
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", path, error.what());
  }
}

KernelSet kernels_of_file(const DumpCommand& command, const std::optional<Target>& target) {
  const std::string& path = command.request.operation;
  if (command.input.type || command.input.shape || command.options.stage == "plan") {
    invalid("{} is an IR file: --dtype, --shape and --stage plan are for an operation", path);
  }
  KernelSet set = read_kernels(path);
  if (target) set.target = target;
  if (!set.target && command.options.stage != "ir") set.target = target_by_default(path, set.kernels);
  return set;
}

bool wants_folder(const DumpCommand& command) { return command.output && command.output->ends_with('/'); }

void save_each(const DumpCommand& command, const KernelSet& set) {
  const std::vector<DumpedFile> dumped = dump_files(set, command.options);
  const std::string folder = command.output.value_or("");
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) invalid("cannot make the folder {}: {}", folder, error.message());
  std::vector<io::OutputFile> files;
  for (const DumpedFile& file : dumped) files.push_back({folder + file.name, {file.bytes}});
  io::write_files(files);
  for (const io::OutputFile& file : files) io::print(io::printable(file.path) + '\n');
}

void save_or_print(const DumpCommand& command, const std::string& bytes) {
  if (command.output) return io::write_files(std::array{io::OutputFile{*command.output, {bytes}}});
  if (bytes.find('\0') != std::string::npos && isatty(STDOUT_FILENO) != 0)
    invalid("this object is not text: give -o FILE");
  io::print(bytes);
}

}  // namespace

void execute(const DumpCommand& command) {
  std::optional<Target> target;
  if (command.target) target = parse_target(io::lowercase(*command.target));
  if (names_file(command.request, ".ir")) {
    const KernelSet set = kernels_of_file(command, target);
    return wants_folder(command) ? save_each(command, set)
                                 : save_or_print(command, dump(set, command.options));
  }
  const DeviceInfo device = target ? typical_device(*target) : best_device().info();
  const Request request = make_request(command.request, command.input);
  if (wants_folder(command)) return save_each(command, {explain(device, request).kernels, device.target});
  save_or_print(command, dump(device, request, command.options));
}

}  // namespace cubefold::cli
