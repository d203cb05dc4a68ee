#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

namespace cubefold {

/// For host memory that was just allocated and is about to be filled. Faulting it in by small pages takes
/// several times as long as writing it does. The system may ignore the advice.
inline void prefer_huge_pages(void* data, std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  if (bytes < 2 * huge_page) return;
  const std::size_t before = -reinterpret_cast<std::uintptr_t>(data) % huge_page;
  madvise(static_cast<char*>(data) + before, (bytes - before) / huge_page * huge_page, MADV_HUGEPAGE);
}

}  // namespace cubefold
