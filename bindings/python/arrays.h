// Reads and makes the arrays of other libraries, with no copy. Everything here needs the GIL.
#pragma once

#include <cubefold/c/dlpack.h>
#include <cubefold/reduce/tensor.h>

#include "key.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <optional>

namespace cubefold::python {

namespace nb = nanobind;

/// What is known about one type of array. It lasts as long as the process.
struct Library {
  /// Throws TypeError for what is no array.
  static const Library& of(nb::handle array);

  /// On the CPU, one that runs on the library's threads if it lends them.
  Device& device(dlpack::Place place) const;
  /// Where the library queues its work on that GPU. None if it does not tell, and the caller has to wait.
  std::optional<Stream> current_stream(dlpack::Place place) const;

  nb::object adapter;  ///< A Library of _libraries.py.
  const dlpack::Exchange* exchange = nullptr;
  bool is_numpy = false;
  nb::object is_negated;  ///< The type's method, if its arrays have hidden state.
};

/// The element type that a library's dtype, or a name, stands for.
Type parse_dtype(nb::handle dtype);

enum class Access : std::uint8_t {
  Read,
  Write,
  Unchecked,  ///< The caller knows that the memory may be used.
};

/// A view of an array, which keeps its memory in place.
class View {
 public:
  void open(nb::handle array, const Library& library, Access access);

  const Library& library() const { return *library_; }
  dlpack::Place place() const { return dlpack::home_of(tensor_.place); }
  void* data() const { return tensor_.first(); }
  TensorSpec spec() const;
  /// Appends bytes that are equal only if the specs are.
  void describe(Key& key) const;

 private:
  void open_numpy(nb::handle array, Access access);
  void open_capsule(nb::handle array, Access access);

  const Library* library_ = nullptr;
  dlpack::Tensor tensor_;  // NumPy's strides are in bytes
  std::optional<nb::ndarray<nb::ro>> imported_;
};

/// Makes contiguous arrays of one spec, in one library and place.
class ArrayMaker {
 public:
  ArrayMaker(const Library& library, Device& device, dlpack::Place place, TensorSpec spec);

  /// Unwritten memory at `data`, which `finish` turns into an array once it is written.
  nb::object start(void*& data) const;
  nb::object finish(nb::object started) const;

 private:
  nb::object from_exchange(void*& data) const;
  nb::object from_device(void*& data) const;

  const Library& library_;
  Device& device_;
  dlpack::Place place_;
  TensorSpec spec_;
  nb::object allocate_;  // None where the adapter has no way to
};

}  // namespace cubefold::python
