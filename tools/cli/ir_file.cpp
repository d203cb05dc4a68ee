#include "cli/ir_file.h"

#include <cubefold/ir/fail.h>
#include <cubefold/ir/text.h>

#include "io/files.h"
#include "io/text.h"

#include <set>

namespace cubefold::cli {
namespace {

constexpr std::string_view target_comment = "# cubefold target:";

std::optional<Target> named_target(std::string_view text) {
  std::set<std::string> names;  // files may have been joined end to end
  for (const std::string_view line : io::split(text, "\n")) {
    const std::string lower = io::lowercase(line);
    if (lower.starts_with(target_comment)) names.emplace(io::trim(lower.substr(target_comment.size())));
  }
  return names.size() == 1 ? std::optional(parse_target(*names.begin())) : std::nullopt;
}

}  // namespace

IrFile read_ir_file(const std::string& path) {
  const std::string text = io::read_text(path);
  try {
    return {parse_kernels(text), named_target(text)};
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", path, error.what());
  }
}

std::string to_text(const IrFile& file) {
  std::vector<std::string> texts;
  for (const Kernel& kernel : file.kernels) texts.push_back(to_text(kernel));
  const std::string comment = file.target ? fmt::format("{} {}\n", target_comment, file.target->name) : "";
  return fmt::format("{}{}", comment, fmt::join(texts, "\n"));
}

}  // namespace cubefold::cli
