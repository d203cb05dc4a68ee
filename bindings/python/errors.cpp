#include "errors.h"

#include <cubefold/ir/error.h>

#include <array>
#include <string>

namespace cubefold::python {
namespace {

namespace nb = nanobind;
using nb::handle;

/// The Python exception for each ErrorCode.
std::array<PyObject*, static_cast<int>(ErrorCode::Fault) + 1> exceptions;

void raise(const Error& failure) {
  PyErr_Format(exceptions[static_cast<int>(failure.code())], "%s", failure.what());
}

}  // namespace

void define_exceptions(nb::module_& module) {
  const auto define = [&](const std::string& name, handle bases, const char* doc) {
    PyObject* type = PyErr_NewExceptionWithDoc(("cubefold." + name).c_str(), doc, bases.ptr(), nullptr);
    if (type == nullptr) throw nb::python_error();
    module.attr(name.c_str()) = handle(type);
    return type;
  };
  const handle error = define("Error", PyExc_Exception, "Any failure of cubefold's.");
  exceptions.fill(error.ptr());
  const auto special = [&](ErrorCode code, const char* name, handle standard, const char* doc) {
    exceptions[static_cast<int>(code)] = define(name, nb::make_tuple(error, standard), doc);
  };
  special(ErrorCode::Invalid, "InvalidError", PyExc_ValueError, "A mistake of the caller's.");
  special(ErrorCode::Unsupported, "UnsupportedError", PyExc_NotImplementedError,
          "A sound request that cubefold cannot serve.");
  special(ErrorCode::OutOfMemory, "OutOfMemoryError", PyExc_MemoryError, "The device has no room.");
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& failure) {
      raise(failure);
    }
  });
}

void raise_in_python() {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Error& failure) {
    raise(failure);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& other) {
    PyErr_SetString(PyExc_RuntimeError, other.what());
  }
}

}  // namespace cubefold::python
