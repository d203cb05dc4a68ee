// A result in cubefold's own memory, for a library that can only adopt one through DLPack.
#pragma once

#include <cubefold/c/dlpack.h>
#include <cubefold/reduce/tensor.h>

#include <nanobind/nanobind.h>

#include <memory>

namespace cubefold::python {

namespace nb = nanobind;

/// What it exports is freed without the GIL. JAX frees on threads of its own, which must not ask for the GIL
/// while the interpreter shuts down.
class ExportedResult {
 public:
  /// Gives the module the Python class.
  static void define(nb::module_& module);

  /// Unwritten and contiguous.
  ExportedResult(Device& device, dlpack::Place place, const TensorSpec& spec);

  void* data() const { return contents_->memory.data(); }

 private:
  struct Contents {
    Memory memory;
    Extents shape, strides;
  };

  template <class Managed>
  nb::object capsule(Managed managed) const;

  std::shared_ptr<const Contents> contents_;
  dlpack::Tensor tensor_;
};

}  // namespace cubefold::python
