// What we use of the HIP runtime, beyond what it shares with CUDA. Internal.
#pragma once

#include <cubefold/runtime/gpu_api.h>

#include <array>
#include <cstdint>
#include <string>

namespace cubefold::hip {

using gpu::Handle;

inline constexpr gpu::Result error_invalid_device = 101;
inline constexpr unsigned host_memory_coherent = 0x4000'0000;
inline constexpr std::uintptr_t stream_per_thread = 2;

/// hipDeviceProp_tR0600, with only the fields that we read.
struct Properties {
  std::array<char, 256> name;
  std::array<char, 32> unused0;
  std::size_t total_global_mem;
  std::array<char, 92> unused1;
  int multiprocessor_count;
  std::array<char, 216> unused2;
  int memory_clock_rate;
  int memory_bus_width;
  int l2_cache_size;
  int unused3;
  int max_threads_per_multiprocessor;
  std::array<char, 532> unused4;
  std::array<char, 256> gcn_arch_name;
  std::array<char, 56> unused5;
};

// X(name, parameters...)
#define CUBEFOLD_HIP_CALLS(X)   \
  X(hipInit, unsigned)          \
  X(hipRuntimeGetVersion, int*) \
  X(hipGetDevice, int*)         \
  X(hipSetDevice, int)

struct Runtime : gpu::Api {
#define X(name, ...) gpu::Call<__VA_ARGS__> name = nullptr;
  CUBEFOLD_HIP_CALLS(X)
#undef X
  std::string version;  ///< "HIP 6.3".
  gpu::Call<> hipGetLastError = nullptr;
  const char* (*hipGetErrorString)(gpu::Result error) = nullptr;
  gpu::Call<Properties*, int> hipGetDevicePropertiesR0600 = nullptr;  ///< From HIP 6.0 on.
};

/// Loads and starts the runtime on first use. Throws Unsupported, saying why, if it cannot.
const Runtime& runtime();

/// HIP has a current device in place of CUDA's current context. This stands for one.
Handle context_of(int ordinal);

}  // namespace cubefold::hip
