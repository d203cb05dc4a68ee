#include <cubefold/runtime/hip_runtime.h>

#include <atomic>
#include <bit>

namespace cubefold::hip {
namespace {

void* open_library() {
  // First one that is loaded already: a framework may bring its own, and its streams are for that one alone.
  for (const int only_loaded : {RTLD_NOLOAD, 0}) {
    for (const char* name :
         {"libamdhip64.so.7", "libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so", "libamdhip64.so"}) {
      if (void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL | only_loaded)) return library;
      // One that is there but cannot load has a better story than the names that come after it.
      const char* problem = dlerror();
      if (only_loaded == 0 && problem != nullptr &&
          !std::string_view(problem).starts_with(fmt::format("{}: cannot open", name))) {
        unsupported("the HIP library does not load: {}", problem);
      }
    }
  }
  unsupported("no HIP library: libamdhip64.so, of ROCm 6.2 or later, is not on the library path");
}

gpu::Result get_context(Handle* context) {
  int ordinal = 0;
  const gpu::Result result = runtime().hipGetDevice(&ordinal);
  *context = result == gpu::success ? context_of(ordinal) : nullptr;
  return result;
}

gpu::Result set_context(Handle context) {
  return runtime().hipSetDevice(static_cast<int>(std::bit_cast<std::uintptr_t>(context) - 1));
}

/// Streams have numbers only from HIP 7.1 on. Before that a handle serves, since destroying a stream waits
/// for its work. The one handle that means a different stream on each thread gets odd numbers that no address
/// has.
gpu::Result handle_as_id(Handle stream, unsigned long long* id) {
  static std::atomic<std::uint64_t> threads{0};
  thread_local const std::uint64_t own_stream = 2 * ++threads + 1;
  const auto handle = std::bit_cast<std::uintptr_t>(stream);
  *id = handle == stream_per_thread ? own_stream : handle;
  return gpu::success;
}

/// HIP keeps a thread's last error, where a framework would find ours and take it for its own.
const char* take_error(gpu::Result error) {
  runtime().hipGetLastError();
  return runtime().hipGetErrorString(error);
}

Runtime load() {
  const gpu::Library library{open_library(), "the HIP library", "install ROCm 6.2 or later"};
  Runtime api;
#define X(name, ...) library.bind(api.name, #name);
  CUBEFOLD_HIP_CALLS(X)
#undef X
  library.bind(api.hipGetLastError, "hipGetLastError");
  library.bind(api.hipGetErrorString, "hipGetErrorString");

  // Before asking for what old versions lack: with no GPU, a newer one would not help.
  const gpu::Result started = api.hipInit(0);
  if (started == gpu::error_no_device || started == error_invalid_device) unsupported("HIP finds no GPU");
  if (started != gpu::success) unsupported("HIP did not start: {}", api.hipGetErrorString(started));

  // Earlier versions report no memory pools, and 6.0 spoils another thread's capture by waiting for a stream.
  int version = 0;
  api.hipRuntimeGetVersion(&version);
  api.version = fmt::format("HIP {}.{}", version / 10'000'000, version / 100'000 % 100);
  if (version < 60'200'000) unsupported("{} is {}: {}", library.name, api.version, library.remedy);

  library.bind(api.hipGetDevicePropertiesR0600, "hipGetDevicePropertiesR0600");
#define X(name, cuda, hip, ...) library.bind(api.name, #hip);
  CUBEFOLD_GPU_CALLS(X)
#undef X
  api.vendor = "HIP";
  api.mapped_memory_flags |= host_memory_coherent;
  api.take_error = take_error;
  api.get_context = get_context;
  api.set_context = set_context;
  api.stream_id = handle_as_id;
  if (dlsym(library.handle, "hipStreamGetId") != nullptr) library.bind(api.stream_id, "hipStreamGetId");
  return api;
}

}  // namespace

const Runtime& runtime() {
  static const Runtime api = load();
  return api;
}

Handle context_of(int ordinal) { return std::bit_cast<Handle>(static_cast<std::uintptr_t>(ordinal) + 1); }

}  // namespace cubefold::hip
