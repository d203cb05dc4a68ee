// A call without its arrays, as the Call of _call.py describes it.
#pragma once

#include "call.h"

namespace cubefold::python {

/// An array without its data, as Python gives it: a dtype, a shape, and strides or ().
using ArraySpec = std::tuple<nb::object, Extents, Extents>;
std::vector<TensorSpec> tensor_specs(const std::vector<ArraySpec>& arrays);

class Description {
 public:
  /// Gives the module the Python class.
  static void define(nb::module_& module);

  explicit Description(nb::object fields) : fields_(std::move(fields)) {}

  /// Throws TypeError for a field of the wrong type. Only this reads the fields, which in a trace may be
  /// symbols that reading would fix.
  const Call& call() const;

  /// Hands the call to the library of any input that is traced, and otherwise runs it.
  nb::object dispatch(std::span<const nb::handle> inputs, nb::handle out) const;

 private:
  nb::object fields_;
  mutable std::optional<Call> call_;
};

}  // namespace cubefold::python
