// The start of NumPy's array and dtype objects, which is part of its C ABI in versions 1 and 2. Reading them
// takes no time, while asking for a buffer or a capsule takes a fifth of a small sum's.
#pragma once

#include <cubefold/ir/type.h>

#include <nanobind/nanobind.h>

#include <optional>

namespace cubefold::python::numpy {

struct Dtype {
  PyObject head;
  PyObject* scalar_type;
  char kind, letter, byte_order, unused;
  int number;

  /// None for what cubefold lacks, and for the types that other packages add to NumPy.
  std::optional<Type> element() const {
    static_assert(sizeof(long) == 8, "numbers 7 and 8 are C's long");
    static constexpr std::array by_number{boolean, i8, u8, i16, u16, i32, u32, i64, u64, i64, u64, f32, f64};
    constexpr int single_complex = 14, double_complex = 15, half = 23;
    if (number == single_complex) return c64;
    if (number == double_complex) return c128;
    if (number == half) return f16;
    return number >= 0 && number < std::ssize(by_number) ? std::optional(by_number[number]) : std::nullopt;
  }
};

struct Array {
  PyObject head;
  void* data;
  int rank;
  const std::int64_t* shape;
  const std::int64_t* strides;  ///< In bytes.
  PyObject* base;
  Dtype* dtype;
  int flags;

  /// Whether the address and the strides suit the type.
  bool is_aligned() const { return (flags & 0x100) != 0; }
  bool is_writable() const { return (flags & 0x400) != 0; }
};

}  // namespace cubefold::python::numpy
