// What we use of DLPack 1, in our own declarations, since distributions ship versions too old.
// tests/python/test_dlpack.py holds them to the real header. Internal.
#pragma once

#include <cubefold/runtime/device.h>

#include <cstdint>

namespace cubefold::dlpack {

inline constexpr std::uint32_t major_version = 1;

struct Place {
  std::int32_t kind = 0;
  std::int32_t ordinal = 0;

  friend bool operator==(const Place&, const Place&) = default;
};
inline constexpr std::int32_t cpu = 1, cuda = 2, cuda_host = 3, rocm = 10, rocm_host = 11, cuda_managed = 13;

struct DataType {
  std::uint8_t code = 0;
  std::uint8_t bits = 0;
  std::uint16_t lanes = 0;

  friend bool operator==(const DataType&, const DataType&) = default;
};
inline constexpr std::uint8_t signed_integer = 0, unsigned_integer = 1, ieee_float = 2, brain_float = 4,
                              complex = 5, truth = 6, float8_e4m3fn = 10, float8_e5m2 = 12;

struct Tensor {
  void* data = nullptr;
  Place place;
  std::int32_t rank = 0;
  DataType type;
  const std::int64_t* shape = nullptr;
  const std::int64_t* strides = nullptr;
  std::uint64_t byte_offset = 0;

  void* first() const { return static_cast<char*>(data) + byte_offset; }
};

/// A tensor with its owner, as DLPack 0 hands it over.
struct UnversionedTensor {
  static constexpr const char* capsule_name = "dltensor";

  Tensor tensor = {};
  void* manager = nullptr;
  void (*deleter)(UnversionedTensor* self) = nullptr;
};

/// The same in DLPack 1.
struct ManagedTensor {
  static constexpr const char* capsule_name = "dltensor_versioned";

  std::uint32_t major = 0, minor = 0;
  void* manager = nullptr;
  void (*deleter)(ManagedTensor* self) = nullptr;
  std::uint64_t flags = 0;
  Tensor tensor = {};
};
inline constexpr std::uint64_t read_only = 1, copied = 2;  // among the flags

/// A Python array type's `__dlpack_c_exchange_api__`. Each function gives 0 for success.
struct Exchange {
  std::uint32_t major, minor;
  const Exchange* older;
  int (*allocate)(Tensor* prototype, ManagedTensor** made, void* context,
                  void (*set_error)(void* context, const char* kind, const char* message));
  int (*from_object)(void* object, ManagedTensor** tensor);
  int (*to_object)(ManagedTensor* tensor, void** object);
  int (*view_object)(void* object, Tensor* tensor);  ///< May be null.
  int (*current_stream)(std::int32_t kind, std::int32_t ordinal, void** stream);
};

DataType data_type_of(Type type);
/// Throws Unsupported for a type that cubefold lacks.
Type type_of(DataType type);

/// Where kernels run for memory of this place: pinned memory is the CPU's, and managed memory its GPU's.
Place home_of(Place place);
/// As open_device takes it. Throws Unsupported for a kind that cubefold lacks.
std::string device_name(Place place);

}  // namespace cubefold::dlpack
