// NumPy's .npy files: versions 1 to 3, in either order and either endianness.
#pragma once

#include <cubefold/reduce/tensor.h>
#include <cubefold/runtime/device.h>

#include <cstddef>
#include <string>
#include <vector>

namespace cubefold::io {

/// A tensor in host memory, whose first element comes first.
struct Array {
  TensorSpec spec;
  std::vector<std::byte> bytes;
};

/// A Fortran-order file keeps its order, which the strides then give. Two-byte void elements, as ml_dtypes
/// saves them, are bf16. Throws Invalid for a file that is damaged or holds any other type.
Array read_npy(const std::string& path);

struct DeviceArray {
  TensorSpec spec;
  Memory memory;
};

/// The same into a device's memory, a block at a time, so that the host holds no second copy.
DeviceArray upload_npy(Device& device, const std::string& path);

/// What comes before the bytes of a contiguous row-major tensor in its file.
std::string npy_header(const TensorSpec& spec);

}  // namespace cubefold::io
