#include <cubefold/codegen/compile.h>
#include <cubefold/reduce/api/inspect/assembly.h>

#include <fmt/format.h>

#include <set>

namespace cubefold {
namespace {

/// A PTX module states its version, target and address size once, before all else.
std::string without_ptx_header(const std::string& ptx) {
  return ptx.substr(ptx.find('\n', ptx.find(".address_size")) + 1);
}

/// LLVM numbers the .L labels of each kernel from 0, and an assembler sees them throughout the file.
std::string with_own_labels(std::string assembly, std::size_t number) {
  const std::string prefix = fmt::format(".L{}_", number);
  for (std::size_t at = 0; (at = assembly.find(".L", at)) != std::string::npos; at += prefix.size())
    assembly.replace(at, 2, prefix);
  return assembly;
}

}  // namespace

std::string assembly_of(std::vector<Kernel> kernels, const Target& target, const Commenter& commented) {
  std::set<std::string> symbols;
  std::string text;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    Kernel& kernel = kernels[i];
    while (!symbols.insert(symbol_name(kernel)).second)
      kernel.name = fmt::format("{}_{}", i, kernel.name).substr(0, max_name_bytes);
    std::string own = compile(kernel, target, Stage::Assembly);
    if (i > 0)
      own = target.backend == Backend::Ptx ? without_ptx_header(own) : '\n' + with_own_labels(own, i);
    text += commented(own, kernel);
  }
  return text;
}

}  // namespace cubefold
