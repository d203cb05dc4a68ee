// What is known about the array libraries. Everything here needs the GIL.
#pragma once

#include <cubefold/c/dlpack.h>

#include "gil.h"
#include "torch_screen.h"

#include <nanobind/nanobind.h>

#include <optional>

namespace cubefold::python {

namespace nb = nanobind;

/// What is known about one type of array. It lasts as long as the process.
struct Library {
  /// Throws TypeError for what is no array.
  static const Library& of(nb::handle array);
  /// Null unless `of` has met an array of that type.
  static const Library* if_known(nb::handle type);

  /// Whether the array is more than its memory shows, so that a call has to go through its library: for a
  /// gradient, a transform or a trace.
  bool is_traced(nb::handle array) const {
    if (!torch) return is_tracer;
    return (torch->may_hide_something(array) || torch->may_be_traced()) &&
           ask("is_traced", array).is(Py_True);
  }

  /// The device for the library's arrays in that place, which uses the library's threads and allocator if it
  /// lends them. All the types of one library share it.
  Device& device(dlpack::Place place) const;
  /// Where the library queues its work on that GPU. None if it does not tell, and the caller has to wait.
  std::optional<Stream> current_stream(dlpack::Place place) const;

  /// Calls a method of the adapter. A daemon thread stops in here at shutdown, before any of the caller's
  /// objects is destroyed without the GIL.
  template <class... Arguments>
  nb::object ask(const char* method, Arguments&&... arguments) const {
    return waiting_at_shutdown([&] { return adapter.attr(method)(std::forward<Arguments>(arguments)...); });
  }

  nb::object adapter;  ///< A Library of _libraries.py, which explains the flags below.
  const dlpack::Exchange* exchange = nullptr;
  bool is_numpy = false;
  bool is_known = false;
  bool lends_memory = false;
  bool is_tracer = false;
  std::optional<TorchScreen> torch;  ///< For the tensors of PyTorch.
};

/// The element type that a library's dtype, or a name, stands for.
Type parse_dtype(nb::handle dtype);

/// A place as the adapters take it: the number of a GPU, or None.
inline nb::object gpu_of(dlpack::Place place) {
  return place.kind == dlpack::cpu ? nb::none() : nb::cast(place.ordinal);
}

}  // namespace cubefold::python
