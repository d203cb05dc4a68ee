#include "io/dtype.h"

#include <cubefold/ir/fail.h>

#include "io/text.h"

#include <algorithm>
#include <array>

namespace cubefold::io {
namespace {

struct Names {
  Type type;
  std::string_view code;    ///< The one that numpy.save writes.
  std::string_view others;  ///< Between spaces.
};

constexpr auto all_names = std::to_array<Names>({
    {boolean, "b1", "? bool bool_ bool8"},
    {i8, "i1", "b int8 byte"},
    {i16, "i2", "h int16 short"},
    {i32, "i4", "i int32 intc"},
    {i64, "i8", "l q n p int64 int int_ intp long longlong"},
    {u8, "u1", "B uint8 ubyte"},
    {u16, "u2", "H uint16 ushort"},
    {u32, "u4", "I uint32 uintc"},
    {u64, "u8", "L Q N P uint64 uint uintp ulong ulonglong"},
    {f16, "f2", "e float16 half"},
    {bf16, "V2", "bfloat16"},
    {f32, "f4", "f float32 single"},
    {f64, "f8", "d float64 float float_ double"},
    {f8e4m3, "V1", "float8_e4m3fn"},
    {f8e5m2, "f1", "float8_e5m2"},
    {c64, "c8", "F complex64 csingle"},
    {c128, "c16", "D complex128 complex cdouble"},
});

bool is_among(std::string_view word, std::string_view words) {
  return std::ranges::count(split(words, " "), word) > 0;
}

}  // namespace

std::string dtype_text(Type type) {
  if (type == f8e5m2) return "float8_e5m2";  // numpy.load refuses the "<f1" that numpy.save writes
  return fmt::format("{}{}", type.bytes() == 1 ? '|' : '<',
                     std::ranges::find(all_names, type, &Names::type)->code);
}

Type parse_dtype(std::string_view text) {
  const std::string_view name = text.substr(text.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const Names& names : all_names) {
    if (name == names.code || is_among(name, names.others)) return names.type;
  }
  if (name.starts_with('O') || name.starts_with("object"))
    invalid("it holds Python objects: convert them to numbers with astype");
  invalid(
      "its dtype is '{}': cubefold reads bools, integers and floats of up to 64 bits, and complex numbers of "
      "two such floats",
      text);
}

}  // namespace cubefold::io
