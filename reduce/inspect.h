// Shows the code of a request beside its source, and says what bounds its speed. docs/inspecting.md is the
// guide.
//
//   std::cout << dump(typical_device(parse_target("sm_90")), request, {.stage = "asm", .source = true});
#pragma once

#include <cubefold/reduce/reduce.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace cubefold {

/// Gives the text of a line of source, counting from 1, or "" if it has none. It is called on the caller's
/// thread. An empty function stands for one that reads the file.
using SourceLines = std::function<std::string(const std::string& file, std::uint32_t line)>;

struct DumpOptions {
  /// What to show.
  ///   plan         the plan's name, the layout and the launches
  ///   ir           cubefold's own IR
  ///   llvm         optimised LLVM IR
  ///   asm          PTX, or an AMD GPU's or the CPU's assembly
  ///   sass         an NVIDIA GPU's machine code, as nvdisasm prints it
  ///   object       the bytes that the device loads, of one kernel
  ///   resources    registers, spills, shared memory and occupancy
  std::string stage = "ir";
  /// Only this kernel, counting from 0.
  std::optional<std::int64_t> kernel = {};
  /// Adds comments to ir, llvm, asm and sass that give the source line and the stage of each run of lines.
  bool source = false;
  SourceLines source_lines = {};
};

/// Needs no device, and shows the plan that `explain` gives. Throws Unsupported for a stage that the target
/// lacks, or whose tools are not installed.
std::string dump(const DeviceInfo& device, const Request& request, const DumpOptions& options = {});

/// Kernels of any origin. Every stage after the IR needs the target.
struct KernelSet {
  std::vector<Kernel> kernels;
  std::optional<Target> target;
};
std::string dump(const KernelSet& set, const DumpOptions& options = {});

struct DumpedFile {
  std::string name;  ///< The kernel's number and symbol, and the usual ending: "0_cubefold_sum_f32.ptx".
  std::string bytes;
};
/// The same with a file for each kernel.
std::vector<DumpedFile> dump_files(const KernelSet& set, const DumpOptions& options = {});

/// Reads what the stage ir gave. There is no target if the text names none, or several. Throws Invalid with
/// the line at fault.
KernelSet parse_dump(std::string_view text);

struct TuningReport {
  Tuning tuning;
  std::string table;  ///< The winner, what bounds it, and every candidate's time.
  std::string json;   ///< The same as one object.
};

/// Calls `tune`, and then times how fast the device reads, launches and computes, to hold the winner against.
TuningReport tuning_report(Device& device, const Request& request, const SourceLines& source_lines = {});

/// "from the cache", or "tuned in 312 ms".
std::string provenance(const Tuning& tuning);
/// A list of the records, each with `from_cache`.
std::string to_json(std::span<const Tuning> tunings);

}  // namespace cubefold
