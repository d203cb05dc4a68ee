// A kernel and a target in, bytes out. The only part of cubefold that sees LLVM is behind this header.
#pragma once

#include <cubefold/ir/kernel.h>
#include <cubefold/ir/target.h>

#include <cstdint>
#include <memory>
#include <string>

namespace cubefold {

enum class Stage : std::uint8_t {
  Llvm,      ///< Optimised LLVM IR, as text.
  Assembly,  ///< PTX, or an AMD GPU's or the host's assembly.
  Object,    ///< What the device loads: PTX again, a linked AMD code object, or the host's object file.
};

/// What the output holds besides the code, which stays the same.
enum class Notes : std::uint8_t {
  None,
  Lines,     ///< The source line of each instruction, from Kernel::origins.
  Comments,  ///< LLVM's own comments on assembly, which tell of spills and occupancy.
};

/// Needs no device, and may run on many threads at once.
std::string compile(const Kernel& kernel, const Target& target, Stage stage = Stage::Object,
                    Notes notes = Notes::None);

/// The kernel's symbol in what `compile` gives: letters, digits and underscores, whatever its name holds.
std::string symbol_name(const Kernel& kernel);

/// The version of LLVM, such as "LLVM 22.1.8".
std::string compiler_version();

/// The processor that the cpu target compiles for, such as "znver5".
std::string host_processor();
/// The instruction sets that it may use, which differ between machines of one processor.
std::string host_features();

/// A host object file, linked into this process until destroyed.
class HostCode {
 public:
  HostCode(const std::string& object, const std::string& symbol);
  HostCode(const HostCode&) = delete;
  HostCode& operator=(const HostCode&) = delete;
  ~HostCode();

  /// Runs the cubes from `first` to before `last`, of a launch of `count`.
  void run(const Argument* arguments, std::uint32_t first, std::uint32_t last, std::uint32_t count) const {
    entry_(arguments, first, last, count);
  }

 private:
  struct Library;
  std::unique_ptr<Library> library_;
  void (*entry_)(const Argument*, std::uint32_t, std::uint32_t, std::uint32_t) = nullptr;
};

}  // namespace cubefold
