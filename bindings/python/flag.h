// An argument that is true or false.
#pragma once

#include <nanobind/nanobind.h>

namespace cubefold::python {

/// As in NumPy, any number will do, such as 1 or np.True_. Anything else is likely a misplaced argument.
struct Flag {
  bool value = false;

  operator bool() const { return value; }  // NOLINT(google-explicit-constructor)
};

}  // namespace cubefold::python

template <>
struct nanobind::detail::type_caster<cubefold::python::Flag> {
  NB_TYPE_CASTER(cubefold::python::Flag, const_name("bool"))

  bool from_python(handle given, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const int truth = PyNumber_Check(given.ptr()) != 0 ? PyObject_IsTrue(given.ptr()) : -1;
    if (truth < 0) PyErr_Clear();
    value = {truth > 0};
    return truth >= 0;
  }
};
