// cubefold dump
#include <cubefold/codegen/compile.h>
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/explain.h>

#include "cli/assembly.h"
#include "cli/commands.h"
#include "cli/ir_file.h"
#include "io/files.h"
#include "io/text.h"

#include <unistd.h>

#include <algorithm>
#include <array>

namespace cubefold::cli {
namespace {

std::vector<Kernel> chosen_kernels(const DumpCommand& command, const std::vector<Kernel>& kernels) {
  if (kernels.empty()) invalid("there is no kernel to dump: an empty output needs none");
  if (!command.kernel) return kernels;
  if (*command.kernel < 0 || *command.kernel >= std::ssize(kernels)) {
    invalid("there is no kernel {}: --kernel takes 0 to {} here", *command.kernel, kernels.size() - 1);
  }
  return {kernels[*command.kernel]};
}

/// Any stage after the IR.
std::string compiled(const std::vector<Kernel>& kernels, const Target& target, const std::string& stage) {
  if (stage == "object" && kernels.size() > 1) {
    invalid("an object holds one kernel, and there are {}: choose with --kernel 0 to {}", kernels.size(),
            kernels.size() - 1);
  }
  if (target.backend == Backend::Interpreter) {
    unsupported("{} interprets the IR, so it has no {} stage: use --stage ir, or another --target",
                target.name, stage);
  }
  if (stage == "object") return compile(kernels[0], target, Stage::Object);
  if (stage == "asm") return assembly_of(kernels, target);
  std::vector<std::string> modules;
  for (const Kernel& kernel : kernels) modules.push_back(compile(kernel, target, Stage::Llvm));
  return fmt::format("{}", fmt::join(modules, "\n"));
}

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

std::string dump_file(const DumpCommand& command, std::optional<Target> target) {
  const std::string& path = command.request.operation;
  if (command.input.type || command.input.shape || command.stage == "plan") {
    invalid("{} is an IR file: --dtype, --shape and --stage plan are for an operation", path);
  }
  const IrFile file = read_ir_file(path);
  const std::vector<Kernel> kernels = chosen_kernels(command, file.kernels);
  if (!target) target = file.target;
  if (command.stage == "ir") return to_text(IrFile{kernels, target});
  return compiled(kernels, target ? *target : target_by_default(path, kernels), command.stage);
}

std::string dump_request(const DumpCommand& command, const std::optional<Target>& target) {
  const DeviceInfo device = target ? typical_device(*target) : best_device().info();
  const Explanation explanation = explain(device, make_request(command.request, command.input));
  if (command.stage == "plan") return explanation.plan + "\n" + explanation.details;
  const std::vector<Kernel> kernels = chosen_kernels(command, explanation.kernels);
  if (command.stage == "ir") return to_text(IrFile{kernels, device.target});
  return compiled(kernels, device.target, command.stage);
}

}  // namespace

void execute(const DumpCommand& command) {
  std::optional<Target> target;
  if (command.target) target = parse_target(io::lowercase(*command.target));
  const std::string bytes =
      names_file(command.request, ".ir") ? dump_file(command, target) : dump_request(command, target);
  if (command.output) return io::write_files(std::array{io::OutputFile{*command.output, {bytes}}});
  if (bytes.find('\0') != std::string::npos && isatty(STDOUT_FILENO) != 0)
    invalid("this object is not text: give -o FILE");
  io::print(bytes);
}

}  // namespace cubefold::cli
