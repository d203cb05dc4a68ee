#include <cubefold/codegen/compile.h>
#include <cubefold/ir/fail.h>
#include <cubefold/ir/lines.h>
#include <cubefold/ir/text.h>
#include <cubefold/reduce/api/inspect/assembly.h>
#include <cubefold/reduce/api/inspect/listing.h>
#include <cubefold/reduce/explain.h>
#include <cubefold/reduce/inspect.h>
#include <cubefold/runtime/resources.h>

#include <algorithm>
#include <set>

namespace cubefold {
namespace {

constexpr std::array<std::string_view, 7> stages{"plan", "ir", "llvm", "asm", "sass", "object", "resources"};
constexpr std::string_view target_comment = "# cubefold target:";

std::optional<Language> language_of(const std::string& stage) {
  if (stage == "ir") return Language::Ir;
  if (stage == "llvm") return Language::Llvm;
  if (stage == "asm") return Language::Assembly;
  if (stage == "sass") return Language::Sass;
  return std::nullopt;
}

void check(const DumpOptions& options) {
  if (std::ranges::find(stages, options.stage) == stages.end())
    invalid("there is no stage '{}': use one of {}", options.stage, fmt::join(stages, ", "));
  if (options.source && !language_of(options.stage))
    invalid("the stage {} has no lines to put beside the source: use ir, llvm, asm or sass", options.stage);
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
  if (stage == "sass") return "sass";
  if (stage == "resources") return "txt";
  const Backend backend = compiled_target(set, stage).backend;
  if (backend == Backend::Ptx) return "ptx";
  if (stage == "asm") return "s";
  return backend == Backend::Amdgpu ? "hsaco" : "o";
}

std::string resources_text(std::size_t number, const Kernel& kernel, const Target& target) {
  const Resources used = resources_of(kernel, target);
  std::string text = fmt::format("kernel {:<3} {}, for {}, according to {}\n", number, printable(kernel.name),
                                 target.name, used.witness);
  if (!target.is_gpu()) {
    return text +
           fmt::format(
               "spills     {} bytes stored from registers to the stack\narrays     {} bytes on the stack\n",
               used.spilled_bytes, used.shared_bytes + array_bytes(kernel, Op::Private));
  }
  text += fmt::format("registers  {} for each unit", used.registers);
  if (used.scalar_registers > 0)
    text += fmt::format(", and {} scalar ones for each plane", used.scalar_registers);
  text += fmt::format("\nspills     {} bytes for each unit\n", used.spilled_bytes);
  text += fmt::format("shared     {} bytes for each cube of {} units\n", used.shared_bytes, kernel.cube_dim);
  return text + fmt::format("occupancy  {:.0f}%: {} of a multiprocessor's {} units\n", 100 * used.occupancy(),
                            used.resident_units, used.most_units);
}

std::string code_text(const std::vector<Kernel>& kernels, const Target& target, Language language,
                      const DumpOptions& options) {
  Sources sources(options.source_lines);
  const Commenter commented = [&](const std::string& code, const Kernel& kernel) {
    return options.source ? beside_source(code, kernel, target, language, sources) : code;
  };
  if (language == Language::Assembly) return assembly_of(kernels, target, commented);
  std::vector<std::string> texts;
  for (const Kernel& kernel : kernels) texts.push_back(commented(code_of(kernel, target, language), kernel));
  return fmt::format("{}", fmt::join(texts, "\n"));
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
  const std::vector<std::size_t> numbers = chosen_kernels(set, options);
  std::vector<Kernel> kernels;
  for (const std::size_t i : numbers) kernels.push_back(set.kernels[i]);
  if (stage == "ir") {
    const std::string comment = set.target ? fmt::format("{} {}\n", target_comment, set.target->name) : "";
    return comment + code_text(kernels, {}, Language::Ir, options);
  }
  const Target& target = compiled_target(set, stage);
  if (const std::optional<Language> language = language_of(stage))
    return code_text(kernels, target, *language, options);
  if (stage == "resources") {
    std::vector<std::string> texts;
    for (const std::size_t i : numbers) texts.push_back(resources_text(i, set.kernels[i], target));
    return fmt::format("{}", fmt::join(texts, "\n"));
  }
  if (kernels.size() > 1) {
    invalid("an object holds one kernel, and there are {}: choose with --kernel 0 to {}", kernels.size(),
            kernels.size() - 1);
  }
  return compile(kernels[0], target, Stage::Object);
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
