// Plug-ins: shared libraries that register operations. This header is all that one needs to include.
//
//   extern "C" void cubefold_plugin() { register_operation(make_operation<SumOfSquares>()); }
#pragma once

#include <cubefold/reduce/fuse.h>
#include <cubefold/reduce/operations.h>
#include <cubefold/reduce/toolkit.h>

#include <string>

/// What a plug-in defines. It is called once, when the plug-in is loaded.
extern "C" [[gnu::visibility("default")]] void cubefold_plugin();

namespace cubefold {

/// Runs a plug-in, unless it has run already. It stays loaded until the process ends. The path names a file,
/// and no folders are searched. Throws Invalid, also if the file has changed since this process loaded it.
void load_plugin(const std::string& path);

}  // namespace cubefold
