#include <cubefold/codegen/compile.h>
#include <cubefold/ir/fail.h>
#include <cubefold/ir/lines.h>
#include <cubefold/ir/text.h>
#include <cubefold/reduce/api/inspect/assembly.h>
#include <cubefold/reduce/explain.h>
#include <cubefold/reduce/inspect.h>

#include <algorithm>
#include <set>

namespace cubefold {
namespace {

constexpr std::array<std::string_view, 5> stages{"plan", "ir", "llvm", "asm", "object"};
constexpr std::string_view target_comment = "# cubefold target:";

void check(const DumpOptions& options) {
  if (std::ranges::find(stages, options.stage) == stages.end())
    invalid("there is no stage '{}': use one of {}", options.stage, fmt::join(stages, ", "));
}

/// The numbers of the kernels to show.
std::vector<std::size_t> chosen_kernels(const KernelSet& set, const DumpOptions& options) {
  const std::size_t count = set.kernels.size();
  if (count == 0) invalid("there is no kernel to dump: an empty output needs none");
  if (options.kernel && (*options.kernel < 0 || *options.kernel >= std::ssize(set.kernels)))
    invalid("there is no kernel {}: --kernel takes 0 to {} here", *options.kernel, count - 1);
  std::vector<std::size_t> numbers;
  for (std::size_t i = 0; i < count; ++i) {
    if (!options.kernel || std::cmp_equal(i, *options.kernel)) numbers.push_back(i);
  }
  return numbers;
}

const Target& compiled_target(const KernelSet& set, const std::string& stage) {
  if (!set.target) invalid("the stage {} needs a target, such as sm_90 or cpu", stage);
  if (set.target->backend == Backend::Interpreter) {
    unsupported("{} interprets the IR, so it has no {} stage: use --stage ir, or another --target",
                set.target->name, stage);
  }
  return *set.target;
}

const char* file_ending(const KernelSet& set, const std::string& stage) {
  if (stage == "ir") return "ir";
  if (stage == "llvm") return "ll";
  const Backend backend = compiled_target(set, stage).backend;
  if (backend == Backend::Ptx) return "ptx";
  if (stage == "asm") return "s";
  return backend == Backend::Amdgpu ? "hsaco" : "o";
}

}  // namespace

std::string dump(const DeviceInfo& device, const Request& request, const DumpOptions& options) {
  check(options);
  Explanation explanation = explain(device, request);
  if (options.stage == "plan") return explanation.plan + "\n" + explanation.details;
  return dump({std::move(explanation.kernels), device.target}, options);
}

std::string dump(const KernelSet& set, const DumpOptions& options) {
  check(options);
  const std::string& stage = options.stage;
  if (stage == "plan") invalid("the stage plan is for a request, and not for its kernels");
  std::vector<Kernel> kernels;
  for (const std::size_t i : chosen_kernels(set, options)) kernels.push_back(set.kernels[i]);
  std::vector<std::string> texts;
  if (stage == "ir") {
    for (const Kernel& kernel : kernels) texts.push_back(to_text(kernel));
    const std::string comment = set.target ? fmt::format("{} {}\n", target_comment, set.target->name) : "";
    return fmt::format("{}{}", comment, fmt::join(texts, "\n"));
  }
  if (stage == "object" && kernels.size() > 1) {
    invalid("an object holds one kernel, and there are {}: choose with --kernel 0 to {}", kernels.size(),
            kernels.size() - 1);
  }
  const Target& target = compiled_target(set, stage);
  if (stage == "object") return compile(kernels[0], target, Stage::Object);
  if (stage == "asm") return assembly_of(kernels, target);
  for (const Kernel& kernel : kernels) texts.push_back(compile(kernel, target, Stage::Llvm));
  return fmt::format("{}", fmt::join(texts, "\n"));
}

std::vector<DumpedFile> dump_files(const KernelSet& set, const DumpOptions& options) {
  std::vector<DumpedFile> files;
  for (const std::size_t i : chosen_kernels(set, options)) {
    DumpOptions one = options;
    one.kernel = i;
    std::string bytes = dump(set, one);
    files.push_back({fmt::format("{}_{}.{}", i, symbol_name(set.kernels[i]), file_ending(set, options.stage)),
                     std::move(bytes)});
  }
  return files;
}

KernelSet parse_dump(std::string_view text) {
  KernelSet set{parse_kernels(text), {}};
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  std::set<std::string_view> names;  // files may have been joined end to end
  for (const std::string_view line : lines_of(lower)) {
    if (trimmed(line).starts_with(target_comment))
      names.insert(trimmed(trimmed(line).substr(target_comment.size())));
  }
  if (names.size() == 1) set.target = parse_target(*names.begin());
  return set;
}

}  // namespace cubefold
