// The cache's records as JSON. Its library is slow to compile, so it has this file to itself.
#pragma once

#include <cubefold/autotune/cache.h>

#include <string>

namespace cubefold::cli {

std::string json_text(const CacheListing& listing);

}  // namespace cubefold::cli
