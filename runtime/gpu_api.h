// What the CUDA Driver API and the HIP runtime have in common, in our own declarations, so that no toolkit is
// needed to build. The lists are macros so that the tests can hold each entry to the vendors' headers.
// Internal.
#pragma once

#include <cubefold/ir/fail.h>

#include <dlfcn.h>

#include <cstddef>

namespace cubefold::gpu {

using Result = int;
using Handle = void*;   ///< A context, module, function, stream, event or link state.
using Address = void*;  ///< On the device. CUDA declares a 64-bit integer, which is passed alike.

inline constexpr Result success = 0;
inline constexpr Result error_out_of_memory = 2;
inline constexpr Result error_no_device = 100;

inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned host_memory_mapped = 2;
inline constexpr int capture_status_none = 0;
inline constexpr int capture_mode_relaxed = 2;

/// A pointer to an entry point.
template <class... Parameters>
using Call = Result (*)(Parameters...);

// X(our name, CUDA's, HIP's, parameters...)
// clang-format off
#define CUBEFOLD_GPU_CALLS(X)                                                                               \
  X(count_devices,  cuDeviceGetCount,     hipGetDeviceCount,        int*)                                   \
  X(allocate,       cuMemAlloc_v2,        hipMalloc,                Address*, std::size_t)                  \
  X(release,        cuMemFree_v2,         hipFree,                  Address)                                \
  X(allocate_mapped, cuMemHostAlloc,      hipHostMalloc,            void**, std::size_t, unsigned)          \
  X(allocate_on,    cuMemAllocAsync,      hipMallocAsync,           Address*, std::size_t, Handle)          \
  X(release_on,     cuMemFreeAsync,       hipFreeAsync,             Address, Handle)                        \
  X(upload,         cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync,       Address, const void*, std::size_t, Handle)   \
  X(download,       cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync,       void*, const void*, std::size_t, Handle)\
  X(fill,           cuMemsetD8Async,      hipMemsetD8Async,         Address, unsigned char, std::size_t, Handle) \
  X(create_stream,  cuStreamCreate,       hipStreamCreateWithFlags, Handle*, unsigned)                      \
  X(destroy_stream, cuStreamDestroy_v2,   hipStreamDestroy,         Handle)                                 \
  X(synchronize,    cuStreamSynchronize,  hipStreamSynchronize,     Handle)                                 \
  X(capture_status, cuStreamIsCapturing,  hipStreamIsCapturing,     Handle, int*)                           \
  X(swap_capture_mode, cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode, int*)         \
  X(create_event,   cuEventCreate,        hipEventCreateWithFlags,  Handle*, unsigned)                      \
  X(destroy_event,  cuEventDestroy_v2,    hipEventDestroy,          Handle)                                 \
  X(record_event,   cuEventRecord,        hipEventRecord,           Handle, Handle)                         \
  X(elapsed_time,   cuEventElapsedTime,   hipEventElapsedTime,      float*, Handle, Handle)                 \
  X(load_module,    cuModuleLoadData,     hipModuleLoadData,        Handle*, const void*)                   \
  X(unload_module,  cuModuleUnload,       hipModuleUnload,          Handle)                                 \
  X(find_function,  cuModuleGetFunction,  hipModuleGetFunction,     Handle*, Handle, const char*)           \
  /* The function, the grid's x, y and z, the cube's, dynamic shared bytes, stream, arguments, extras. */   \
  X(launch,         cuLaunchKernel,       hipModuleLaunchKernel,    Handle, unsigned, unsigned, unsigned,   \
    unsigned, unsigned, unsigned, unsigned, Handle, void**, void**)
// clang-format on

struct Api {
#define X(name, cuda, hip, ...) Call<__VA_ARGS__> name = nullptr;
  CUBEFOLD_GPU_CALLS(X)
#undef X

  // The two differ in these, and each vendor's file fills them in.
  const char* vendor = "";
  /// For host memory in which a kernel's writes show while it runs.
  unsigned mapped_memory_flags = host_memory_mapped;
  /// Puts the error that the thread's last call gave into words, which leaves nothing for others to find.
  const char* (*take_error)(Result error) = nullptr;
  /// The calling thread's GPU. Null if it has none yet.
  Call<Handle*> get_context = nullptr;
  Call<Handle> set_context = nullptr;
  Call<Handle, unsigned long long*> stream_id = nullptr;

  /// Throws unless `result` is success. `doing` completes "CUDA failed while ...".
  void check(Result result, const char* doing) const {
    if (result == success) return;
    fail(result == error_out_of_memory ? ErrorCode::OutOfMemory : ErrorCode::Device,
         "{} failed while {}: {} (error {})", vendor, doing, take_error(result), result);
  }
};

/// A vendor's library, as dlopen gave it.
struct Library {
  void* handle;
  const char* name;    ///< "the NVIDIA driver"
  const char* remedy;  ///< For one that is too old.

  template <class Function>
  void bind(Function*& entry, const char* symbol) const {
    entry = reinterpret_cast<Function*>(dlsym(handle, symbol));
    if (entry == nullptr) unsupported("{} lacks {}: {}", name, symbol, remedy);
  }
};

}  // namespace cubefold::gpu
