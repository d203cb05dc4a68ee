// cubefold cache
#include <cubefold/ir/fail.h>

#include "cli/commands.h"
#include "cli/records.h"
#include "io/files.h"
#include "io/text.h"

#include <array>

namespace cubefold::cli {
namespace {

std::string describe(const CacheCount& count) {
  const auto ending = [](std::size_t n) { return n == 1 ? "" : "s"; };
  return fmt::format("{} record{} and {} kernel{}, {:.1f} MiB", count.records, ending(count.records),
                     count.kernels, ending(count.kernels), static_cast<double>(count.bytes) / (1 << 20));
}

std::string outcome(const Record& record) {
  const std::string winner =
      record.winner.empty()
          ? "no winner"
          : fmt::format("{} in {:.1f} us", record.winner, record.candidates.at(0).median().value_or(0));
  return fmt::format("{}, of {} candidates", winner, record.candidates.size());
}

/// All that a record depends on besides its key.
std::string setting(const Record& record) {
  const std::string device = fmt::format("on {} ({})", record.device, record.driver);
  if (record.build.empty()) return device + ", by cubefold 0.1.0";
  return fmt::format("{} with {}, by build {:.8}", device, record.parallelism, record.build);
}

}  // namespace

void execute(const CacheListCommand& command) {
  const CacheListing listing = list_cache();
  if (command.json) return io::print(json_text(listing));
  std::string text = fmt::format("{}: {} of {} MiB\n", io::printable(listing.folder), describe(listing.count),
                                 listing.capacity >> 20);
  for (const Record& record : listing.records) {
    text += fmt::format("\n{}\n  {}\n  {}\n", io::printable(record.key), io::printable(outcome(record)),
                        io::printable(setting(record)));
  }
  io::print(text);
}

void execute(const CacheExportCommand& command) {
  const Bundle bundle = export_cache();
  io::write_files(std::array{io::OutputFile{command.file, {bundle.bytes}}});
  fmt::print(stderr, "Exported {}\n", describe(bundle.count));  // the bundle itself may be on standard output
}

void execute(const CacheImportCommand& command) {
  const std::optional<std::string> bundle = io::read_file(command.file, max_bundle_bytes());
  if (!bundle) {
    invalid(
        "{} is longer than the {} bytes that the cache can take: if it is a bundle, raise CUBEFOLD_CACHE_MB",
        command.file, max_bundle_bytes());
  }
  try {
    io::print(fmt::format("Imported {}\n", describe(import_cache(*bundle))));
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", command.file, error.what());
  }
}

void execute(const CacheClearCommand& /*command*/) {
  io::print(fmt::format("Removed {}\n", describe(clear_cache())));
}

}  // namespace cubefold::cli
