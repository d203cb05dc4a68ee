// NumPy's names for element types.
#pragma once

#include <cubefold/ir/type.h>

#include <string>
#include <string_view>

namespace cubefold::io {

/// As numpy.save writes it: "<f4". bf16 is "<V2" and f8e4m3 "|V1", as ml_dtypes has them.
std::string dtype_text(Type type);

/// Takes what numpy.dtype does on 64-bit Linux, such as "<f4", ">f", "float32" or "?", and ignores the byte
/// order. Throws Invalid for a type that cubefold does not have.
Type parse_dtype(std::string_view text);

}  // namespace cubefold::io
