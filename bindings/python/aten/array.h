// A PyTorch tensor, held without Python.
#pragma once

#include <cubefold/reduce/tensor.h>

#include "stable.h"

#include <memory>
#include <type_traits>

namespace cubefold::python::aten {

/// A device, as PyTorch numbers it.
struct Place {
  std::int32_t type = 0, index = 0;

  bool is_cpu() const { return type == stable().cpu; }
  friend bool operator==(const Place&, const Place&) = default;
};

/// A tensor, or a view of one, or by default none. Copies share the memory.
class Array {
 public:
  Array() = default;
  /// Takes the handle over.
  explicit Array(Handle handle);
  /// An unwritten one. The strides, if any, leave no gaps.
  Array(Place place, TensorSpec spec);

  explicit operator bool() const { return tensor_ != nullptr; }
  /// A new reference to the whole tensor, for the caller to own.
  Handle share() const;
  /// Whether cubefold has its dtype, and its elements are aligned. Otherwise it can only be passed on.
  bool is_usable() const { return is_usable_; }

  Place place() const { return place_; }
  Type type() const { return spec_.type; }
  const Extents& shape() const { return spec_.shape; }
  const Extents& strides() const { return spec_.strides; }
  int rank() const { return static_cast<int>(shape().size()); }
  std::int64_t size() const;

  Tensor for_reading() const;
  /// PyTorch copies the memory first if it is shared lazily.
  Tensor for_writing() const;

  /// The same elements in row-major order in another shape, or none if no strides give that.
  Array viewed(const Extents& shape) const;
  Array narrowed(int axis, std::int64_t begin, std::int64_t extent) const;
  /// The same bytes as another type of that size.
  Array as(Type type) const;

  // PyTorch does these, on the current stream.
  void copy_from(const Array& source) const;
  void fill(double value) const;
  /// The elements of a tensor of integers. It waits for the device.
  Extents read() const;

 private:
  struct Release {
    void operator()(Handle handle) const { stable().release.address(handle); }
  };
  using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

  Owner make_view() const;

  std::shared_ptr<std::remove_pointer_t<Handle>> tensor_;
  Place place_;
  TensorSpec spec_;
  std::int64_t offset_ = 0;  // in elements, from the tensor's first
  bool is_usable_ = false;
};

}  // namespace cubefold::python::aten
