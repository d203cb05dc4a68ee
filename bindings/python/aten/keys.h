// What the rules that reduce by key share.
#pragma once

#include "call.h"

namespace cubefold::python::aten {

/// Keys take up to nine launches, which fewer elements than this do not repay.
inline constexpr std::int64_t least_keyed_elements = 1 << 18;

inline bool is_index(const Array& x) { return x && (x.type() == i32 || x.type() == i64); }

/// cubefold would drop a negative key. Read as unsigned it is out of range, and so an error, as in PyTorch.
inline Array as_keys(const Array& index) { return index.as(unsigned_twin(index.type())); }

/// The number of elements.
inline const Operation& counting() {
  static const Operation count =
      renamed(fuse_read(ops::sum(), 1, [](const Values& /*elements*/) { return constant(i32, 1); }), "count");
  return count;
}

}  // namespace cubefold::python::aten
