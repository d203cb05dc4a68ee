// What we use of CUPTI's activity API, declared here so that building needs no CUDA toolkit.
// tests/vendors/cupti_test.cpp compares it with cupti.h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace cubefold::bench::cupti {

using Result = int;
inline constexpr Result success = 0;
inline constexpr std::uint32_t flush_forced = 1;

inline constexpr std::uint32_t kind_memcpy = 1;
inline constexpr std::uint32_t kind_memset = 2;
inline constexpr std::uint32_t kind_concurrent_kernel = 10;

/// How the records of those three kinds all begin.
struct Record {
  std::uint32_t kind;
  std::array<std::uint32_t, 3> other_fields;
  std::uint64_t start;
  std::uint64_t end;
};

using BufferRequested = void (*)(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records);
using BufferCompleted = void (*)(void* context, std::uint32_t stream, std::uint8_t* buffer, std::size_t size,
                                 std::size_t valid_size);

struct Api {
  Result (*register_callbacks)(BufferRequested, BufferCompleted) = nullptr;
  Result (*enable)(std::uint32_t kind) = nullptr;
  Result (*disable)(std::uint32_t kind) = nullptr;
  Result (*flush_all)(std::uint32_t flag) = nullptr;
  Result (*next_record)(std::uint8_t* buffer, std::size_t valid_size, Record** record) = nullptr;
  Result (*result_string)(Result result, const char** text) = nullptr;
};

}  // namespace cubefold::bench::cupti
