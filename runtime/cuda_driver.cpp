#include <cubefold/runtime/cuda_driver.h>

#include <filesystem>
#include <regex>

namespace cubefold::cuda {
namespace {

const char* describe(const Driver& api, gpu::Result result) {
  const char* text = nullptr;
  return api.cuGetErrorString(result, &text) == gpu::success ? text : "an unknown error";
}

/// The API does not tell the driver's release, but its library is a link to libcuda.so.580.95.05. Where it is
/// a copy, as in some containers, its size tells releases apart.
std::string release_of(const Driver& api) {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(api.cuInit), &library);
  std::error_code gone;
  const std::filesystem::path file = std::filesystem::canonical(library.dli_fname, gone);
  const std::string name = file.filename();
  if (std::smatch release; std::regex_match(name, release, std::regex(R"(libcuda\.so\.(\d{3}[\d.]*))")))
    return release[1];
  return fmt::format("of {} bytes", std::filesystem::file_size(file, gone));
}

Driver load() {
  const gpu::Library library{dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL), "the NVIDIA driver",
                             "install one for CUDA 12 or later"};
  if (library.handle == nullptr) unsupported("no NVIDIA driver: {}", dlerror());
  Driver api;

  // Before asking for what old drivers lack. CUDA 12.0 also brought the version of PTX that we write.
  library.bind(api.cuDriverGetVersion, "cuDriverGetVersion");
  int version = 0;  // stays so with the toolkit's stub, which cuInit then reports
  api.cuDriverGetVersion(&version);
  const std::string cuda = fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
  if (version > 0 && version < 12'000) unsupported("{} is for {}: {}", library.name, cuda, library.remedy);

#define X(name, ...) library.bind(api.name, #name);
  CUBEFOLD_CUDA_CALLS(X)
#undef X
#define X(name, cuda, ...) library.bind(api.name, #cuda);
  CUBEFOLD_GPU_CALLS(X)
#undef X
  api.vendor = "CUDA";
  api.version = fmt::format("{}, driver {}", cuda, release_of(api));
  api.take_error = [](gpu::Result result) { return describe(driver(), result); };
  api.get_context = api.cuCtxGetCurrent;
  api.set_context = api.cuCtxSetCurrent;
  api.stream_id = api.cuStreamGetId;

  const gpu::Result started = api.cuInit(0);
  if (started == gpu::error_no_device) unsupported("the NVIDIA driver finds no GPU");
  if (started != gpu::success) unsupported("the NVIDIA driver did not start: {}", describe(api, started));
  return api;
}

}  // namespace

const Driver& driver() {
  static const Driver api = load();
  return api;
}

}  // namespace cubefold::cuda
