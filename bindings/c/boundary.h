// What every function of the C interface needs to cross into C++. Internal.
#pragma once

#include <cubefold/c/cubefold.h>
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/reduce.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

struct cubefold_operation {
  cubefold::Operation operation;
};

namespace cubefold::c {

/// Keeps the message of the exception being handled, and gives its status.
cubefold_status current_failure() noexcept;

template <class Action>
cubefold_status guarded(Action action) noexcept {
  try {
    action();
    return CUBEFOLD_OK;
  } catch (...) {
    return current_failure();
  }
}

template <class T>
T* needed(T* pointer, const char* name) {
  if (pointer == nullptr) invalid("the argument '{}' is null", name);
  return pointer;
}

template <class T>
std::span<const T> array(const T* first, std::size_t count, const char* name) {
  return {count > 0 ? needed(first, name) : first, count};
}

/// Where the fields of each struct ended in its first release. These numbers never change.
template <class T>
constexpr std::size_t first_fields_end = T::is_not_a_struct_with_a_size;
template <>
inline constexpr std::size_t first_fields_end<cubefold_host> =
    offsetof(cubefold_host, threads) + sizeof(int32_t);
template <>
inline constexpr std::size_t first_fields_end<cubefold_parameters> =
    offsetof(cubefold_parameters, reproducible) + sizeof(int32_t);
template <>
inline constexpr std::size_t first_fields_end<cubefold_options> =
    offsetof(cubefold_options, first_index) + sizeof(int64_t);
template <>
inline constexpr std::size_t first_fields_end<cubefold_dump_options> =
    offsetof(cubefold_dump_options, source) + sizeof(int32_t);

/// Throws unless a struct of `size` bytes has the `least`, and sets nothing past those that are `known`.
void check_size(const void* given, std::size_t size, std::size_t least, std::size_t known, const char* name);

/// A caller's struct of any version as today's, with zero for each field that it lacks. The padding at the
/// end of an older struct may hold anything, so a new field must begin at the older struct's `sizeof`.
template <class T>
T sized(const T* given, const char* name) {
  T whole{};
  if (given == nullptr) return whole;
  constexpr std::size_t first_size = (first_fields_end<T> + alignof(T) - 1) / alignof(T) * alignof(T);
  const std::size_t size = given->size;
  check_size(given, size, first_size, sizeof(T), name);
  std::memcpy(&whole, given, size == first_size ? first_fields_end<T> : std::min(size, sizeof(T)));
  return whole;
}

/// A copy that is never freed. Equal texts share one.
const char* lasting(const std::string& text);

inline Device& device_of(cubefold_device* device) {
  return *reinterpret_cast<Device*>(needed(device, "device"));
}
inline cubefold_device* handle_of(Device& device) { return reinterpret_cast<cubefold_device*>(&device); }
inline const Operation& operation_of(const cubefold_operation* operation) {
  return needed(operation, "operation")->operation;
}

Type type_of(cubefold_type type);
inline cubefold_type code_of(Type type) { return static_cast<cubefold_type>(type.element) + CUBEFOLD_BOOL; }

}  // namespace cubefold::c
