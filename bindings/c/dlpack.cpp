#include <cubefold/c/dlpack.h>
#include <cubefold/ir/fail.h>

namespace cubefold::dlpack {
namespace {

std::uint8_t code_of(Type type) {
  if (type.is_bool()) return truth;
  if (type.is_complex()) return complex;
  if (type.is_fp8()) return type == f8e4m3 ? float8_e4m3fn : float8_e5m2;
  if (type.is_float()) return type == bf16 ? brain_float : ieee_float;
  return type.is_signed() ? signed_integer : unsigned_integer;
}

}  // namespace

DataType data_type_of(Type type) {
  return {code_of(type), static_cast<std::uint8_t>(type.element_bits()), 1};
}

Type type_of(DataType type) {
  for (const Type element : tensor_types) {
    if (data_type_of(element) == type) return element;
  }
  unsupported("the DLPack type of code {}, {} bits and {} lane(s) is none of {}", type.code, type.bits,
              type.lanes, fmt::join(tensor_types, " "));
}

Place home_of(Place place) {
  if (place.kind == cpu || place.kind == cuda_host || place.kind == rocm_host) return {cpu, 0};
  return {place.kind == cuda_managed ? cuda : place.kind, place.ordinal};
}

std::string device_name(Place place) {
  const auto [kind, ordinal] = home_of(place);
  if (kind == cpu) return "cpu";
  if (kind != cuda && kind != rocm)
    unsupported("the DLPack device of kind {} is not a CPU, CUDA or ROCm", kind);
  return fmt::format("{}:{}", kind == cuda ? "cuda" : "hip", ordinal);
}

}  // namespace cubefold::dlpack
