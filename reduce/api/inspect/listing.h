// Puts a kernel's code beside the source that made it. Internal.
#pragma once

#include <cubefold/reduce/api/inspect/sources.h>

namespace cubefold {

enum class Language : std::uint8_t { Ir, Llvm, Assembly, Sass };

/// The kernel's code as it runs. The IR needs no target.
std::string code_of(const Kernel& kernel, const Target& target, Language language);

/// Adds comments to that code, and changes nothing else. An author's line gets a line of its own above the
/// code that it made, and one of the library's is named at the right.
std::string beside_source(const std::string& code, const Kernel& kernel, const Target& target,
                          Language language, Sources& sources);

}  // namespace cubefold
