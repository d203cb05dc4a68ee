#include <cubefold/codegen/line_info.h>

#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/Module.h>

#include <map>

namespace cubefold::codegen {

std::vector<llvm::DebugLoc> locations_of(const Kernel& kernel, const Target& target, llvm::Function& entry) {
  if (kernel.origins.empty()) return {};
  llvm::Module& module = *entry.getParent();
  module.addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
  llvm::DIBuilder builder(module);
  const auto file_named = [&](std::string name) {
    // NVIDIA's assembler takes only ASCII, and no quote within a name.
    std::ranges::replace_if(
        name, [](unsigned char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; }, '?');
    return builder.createFile(name.empty() ? "unknown" : name, "");
  };
  llvm::DIFile* first = file_named(kernel.origins[0].where.file_name());
  // With a line table of its own, PTX would be marked as code to debug, which the assembler does not
  // optimise.
  const auto kind = target.backend == Backend::Ptx ? llvm::DICompileUnit::DebugDirectivesOnly
                                                   : llvm::DICompileUnit::LineTablesOnly;
  builder.createCompileUnit(llvm::dwarf::DW_LANG_C_plus_plus, first, "cubefold", true, "", 0, "", kind);
  llvm::DISubprogram* function = builder.createFunction(
      first, entry.getName(), "", first, 0, builder.createSubroutineType(builder.getOrCreateTypeArray({})), 0,
      llvm::DINode::FlagZero, llvm::DISubprogram::SPFlagDefinition | llvm::DISubprogram::SPFlagOptimized);
  entry.setSubprogram(function);

  std::map<std::string_view, llvm::DIScope*> files;
  std::vector<llvm::DebugLoc> locations;
  for (const Origin& origin : kernel.origins) {
    const char* name = origin.where.file_name();
    llvm::DIScope*& file = files[name];
    if (file == nullptr) file = builder.createLexicalBlockFile(function, file_named(name));
    locations.emplace_back(llvm::DILocation::get(module.getContext(), origin.where.line(), 0, file));
  }
  builder.finalize();
  return locations;
}

}  // namespace cubefold::codegen
