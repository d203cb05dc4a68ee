// The cache folder as a whole: the records and the compiled kernels that $CUBEFOLD_CACHE_DIR holds. Unlike a
// reduction, each of these throws if the folder cannot be used.
#pragma once

#include <cubefold/autotune/record.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace cubefold {

struct CacheCount {
  std::size_t records = 0;
  std::size_t kernels = 0;
  std::size_t bytes = 0;
};

struct CacheListing {
  std::string folder;
  std::size_t capacity = 0;
  CacheCount count;
  std::vector<Record> records;  ///< Those that are whole, by device and key.
};
CacheListing list_cache();

struct Bundle {
  std::string bytes;
  CacheCount count;
};
/// Every entry that is whole.
Bundle export_cache();
/// Adds a bundle's entries, or none if it is damaged. A bundle holds machine code: trust it as you would a
/// program.
CacheCount import_cache(std::string_view bundle);
/// A longer bundle would evict itself from the cache, and is refused.
std::size_t max_bundle_bytes();

/// Removes cubefold's files and no others. What running processes hold in memory stays in use.
CacheCount clear_cache();

}  // namespace cubefold
