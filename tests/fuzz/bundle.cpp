// A bundle is imported whole or not at all, and what it leaves in the cache can be listed and exported.
#include <cubefold/autotune/cache.h>
#include <cubefold/ir/text.h>

#include "fuzz.h"

namespace cubefold::test {

void fuzz(std::string_view input) {
  setenv("CUBEFOLD_CACHE_DIR", folder().c_str(), 1);
  // No change to a bundle leaves its checksum right, so input without a first line of its own is given one.
  const std::string first_line =
      input.starts_with("cubefold") ? "" : "cubefold-bundle 1 " + hash(input) + "\n";
  const auto imported = unless_refused([&] { return import_cache(first_line + std::string(input)); });
  const CacheListing listing = list_cache();
  if (!imported) return require(listing.count.bytes == 0, "a bundle that is refused leaves nothing");

  const Bundle exported = export_cache();
  require(exported.count.records == listing.count.records && exported.count.kernels == listing.count.kernels,
          "every entry is whole");
  require(import_cache(exported.bytes).bytes == exported.count.bytes, "an exported bundle is taken back");
  clear_cache();
  require(std::filesystem::is_empty(folder()), "a bundle makes only files of the cache's own");
}

}  // namespace cubefold::test
