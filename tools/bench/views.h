// The views that benchmark cases take of contiguous tensors.
#pragma once

#include <cubefold/reduce/tensor.h>

#include <cstdint>
#include <string_view>

namespace cubefold::bench {

/// A tensor that looks into contiguous storage.
struct View {
  TensorSpec spec;
  std::int64_t offset = 0;   ///< Of its first element in the storage.
  std::int64_t storage = 0;  ///< Elements in the storage.
};

/// Applies the steps of a `view` cell, as in "slice:0:1:9:2/perm:1,0", from left to right. Throws Invalid.
View make_view(const TensorSpec& storage, std::string_view text);

/// The bytes of the storage that share a 32-byte sector with an element of the view.
std::int64_t sector_bytes(const View& view);

}  // namespace cubefold::bench
