#include "stable.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

namespace cubefold::python::aten {
namespace {

void* library = nullptr;

struct Dtype {
  Type type;
  const char* name;
  std::int32_t code = Stable::constant(std::string("aoti_torch_dtype_") + name);
};

const auto& dtypes() {
  static const std::array all{Dtype{f32, "float32"}, Dtype{bf16, "bfloat16"}, Dtype{f16, "float16"},
                              Dtype{f64, "float64"}, Dtype{i64, "int64"},     Dtype{i32, "int32"},
                              Dtype{i16, "int16"},   Dtype{i8, "int8"},       Dtype{u8, "uint8"},
                              Dtype{boolean, "bool"}};
  return all;
}

}  // namespace

void find_stable_in(const std::string& path) {
  library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) unsupported("PyTorch's library {} is not loaded", path);
  stable();
  dtypes();
}

void* stable_symbol(const char* name) {
  void* address = dlsym(library, name);
  if (address == nullptr) unsupported("enable() needs PyTorch 2.10 or later, and this one lacks {}", name);
  return address;
}

const Stable& stable() {
  static const Stable functions;
  return functions;
}

void* current_stream(std::int32_t gpu) {
  static const Function<std::int32_t, void**> ask{"aoti_torch_get_current_cuda_stream"};
  void* stream = nullptr;
  ask(gpu, &stream);
  return stream;
}

std::optional<Type> type_of(std::int32_t dtype) {
  const auto* found = std::ranges::find(dtypes(), dtype, &Dtype::code);
  return found == dtypes().end() ? std::nullopt : std::optional(found->type);
}

std::int32_t dtype_of(Type type) {
  const auto* found = std::ranges::find(dtypes(), type, &Dtype::type);
  if (found == dtypes().end()) unsupported("enable() makes no tensors of {}", type);
  return found->code;
}

}  // namespace cubefold::python::aten
