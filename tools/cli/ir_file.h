// IR files as `dump` writes them: kernels, after a comment that names the target which they were planned for.
#pragma once

#include <cubefold/ir/target.h>

#include <optional>
#include <string>
#include <vector>

namespace cubefold::cli {

struct IrFile {
  std::vector<Kernel> kernels;
  std::optional<Target> target;  ///< Nothing, if the file names none or several.
};

/// Throws with the path and the line at fault.
IrFile read_ir_file(const std::string& path);
std::string to_text(const IrFile& file);

}  // namespace cubefold::cli
