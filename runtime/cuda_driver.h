// What we use of the CUDA Driver API, beyond what it shares with HIP. Internal.
#pragma once

#include <cubefold/runtime/gpu_api.h>

#include <string>

namespace cubefold::cuda {

using gpu::Handle;

inline constexpr int attribute_multiprocessor_count = 16;
inline constexpr int attribute_memory_clock_rate = 36;
inline constexpr int attribute_global_memory_bus_width = 37;
inline constexpr int attribute_l2_cache_size = 38;
inline constexpr int attribute_max_threads_per_multiprocessor = 39;
inline constexpr int attribute_compute_capability_major = 75;
inline constexpr int attribute_compute_capability_minor = 76;
inline constexpr int attribute_memory_pools_supported = 115;

inline constexpr int function_shared_size_bytes = 1;
inline constexpr int function_local_size_bytes = 3;
inline constexpr int function_num_regs = 4;

inline constexpr int jit_error_log_buffer = 5;
inline constexpr int jit_error_log_buffer_size_bytes = 6;
inline constexpr int jit_generate_line_info = 13;
inline constexpr int jit_input_ptx = 1;

// X(name, parameters...)
#define CUBEFOLD_CUDA_CALLS(X)                                                              \
  X(cuInit, unsigned)                                                                       \
  X(cuDriverGetVersion, int*)                                                               \
  X(cuGetErrorString, gpu::Result, const char**)                                            \
  X(cuDeviceGet, int*, int)                                                                 \
  X(cuDeviceGetName, char*, int, int)                                                       \
  X(cuDeviceGetAttribute, int*, int, int)                                                   \
  X(cuDeviceTotalMem_v2, std::size_t*, int)                                                 \
  X(cuDevicePrimaryCtxRetain, Handle*, int)                                                 \
  X(cuCtxGetCurrent, Handle*)                                                               \
  X(cuCtxSetCurrent, Handle)                                                                \
  X(cuCtxPushCurrent_v2, Handle)                                                            \
  X(cuCtxPopCurrent_v2, Handle*)                                                            \
  X(cuCtxGetDevice, int*)                                                                   \
  X(cuStreamGetId, Handle, unsigned long long*)                                             \
  X(cuFuncGetAttribute, int*, int, Handle)                                                  \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, int*, Handle, int, std::size_t)            \
  X(cuLinkCreate_v2, unsigned, int*, void**, Handle*)                                       \
  X(cuLinkAddData_v2, Handle, int, void*, std::size_t, const char*, unsigned, int*, void**) \
  X(cuLinkComplete, Handle, void**, std::size_t*)                                           \
  X(cuLinkDestroy, Handle)

struct Driver : gpu::Api {
#define X(name, ...) gpu::Call<__VA_ARGS__> name = nullptr;
  CUBEFOLD_CUDA_CALLS(X)
#undef X
  /// "CUDA 13.0, driver 580.95.05". Releases for one version of CUDA differ in their assemblers.
  std::string version;
};

/// Loads and starts the driver on first use. Throws Unsupported, saying why, if it cannot.
const Driver& driver();

}  // namespace cubefold::cuda
