// Reads and makes the arrays of other libraries, in place where it can. Everything here needs the GIL.
#pragma once

#include <cubefold/reduce/tensor.h>

#include "library.h"
#include "memo.h"

namespace cubefold::python {

enum class Access : std::uint8_t {
  Read,
  Write,
  Unchecked,  ///< The array as it is. The caller knows whether its memory may be used.
};

/// A view of an array, which keeps its memory in place. The caller keeps the array alive.
class View {
 public:
  /// Unless the access is Unchecked, an array that is not aligned, or is lazily conjugated, is viewed through
  /// a copy.
  void open(nb::handle array, Access access);
  /// Call it once the view is written, in case that went to a copy.
  void write_back() const;

  nb::handle array() const { return array_; }
  const Library& library() const { return *library_; }
  dlpack::Place place() const { return dlpack::home_of(tensor_.place); }
  void* data() const { return tensor_.first(); }
  TensorSpec spec() const;
  /// Appends bytes that are equal only if the specs are.
  void describe(CallKey& key) const;

  bool is_aligned() const;
  bool lacks_memory() const { return library_->torch && library_->torch->lacks_memory(array_, tensor_); }

 private:
  void open_as_it_is(nb::handle array, Access access);
  void open_numpy(nb::handle array, Access access);
  void open_exchange(nb::handle array, Access access);
  void open_capsule(nb::handle array, Access access);
  void take(nb::object capsule, Access access);
  void take(const dlpack::ManagedTensor& managed, Access access);

  nb::handle array_;
  const Library* library_ = nullptr;
  dlpack::Tensor tensor_;  // NumPy's strides are in bytes
  nb::object copy_;
  nb::object exported_;  // a capsule that owns what tensor_ points to
};

/// The address of an array that was just made.
void* data_of(nb::handle array);

/// Makes dense arrays of one spec, in one library and place.
class ArrayMaker {
 public:
  /// With `is_type_binding`, it is an error if the library would narrow the type.
  ArrayMaker(const Library& library, Device& device, dlpack::Place place, TensorSpec spec,
             bool is_type_binding);

  /// False if the spec has strides, and the library can make only row-major arrays.
  bool follows_strides() const { return spec_.strides.empty() || !allocate_.is_none(); }

  /// Unwritten memory at `data`, which `finish` turns into an array once it is written.
  nb::object start(void*& data) const;
  nb::object finish(nb::object started, nb::handle input) const;

 private:
  nb::object from_exchange(void*& data) const;
  nb::object from_device(void*& data) const;

  const Library& library_;
  Device& device_;
  dlpack::Place place_;
  TensorSpec spec_;
  bool is_type_binding_;
  nb::object allocate_;  // None where the adapter has no way to
};

}  // namespace cubefold::python
