// The extension module cubefold._core. _core.pyi has its types.
#include <cubefold/reduce/plugin.h>

#include "authoring.h"
#include "call.h"
#include "description.h"
#include "errors.h"
#include "function.h"
#include "gil.h"
#include "interrupt.h"
#include "lent_memory.h"
#include "result.h"
#include "torch_kernel.h"
#include "xla.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace cubefold::python {
namespace {

std::vector<std::string> present_devices() {
  std::vector<std::string> names;
  for (const DeviceListing& listing : list_devices()) {
    if (listing.absence.empty()) names.push_back(listing.name);
  }
  return names;
}

/// A plug-in's names may be any bytes.
nb::list known_operations() {
  nb::list names;
  for (const std::string& name : operation_names())
    names.append(nb::bytes(name.data(), name.size()).attr("decode")("utf-8", "replace"));
  return names;
}

}  // namespace

NB_MODULE(_core, module) {
  module.attr("version") = CUBEFOLD_VERSION;
  define_exceptions(module);
  Description::define(module);
  define_function(module);
  define_authoring(module);
  define_xla(module);
  define_torch_kernel(module);
  ExportedResult::define(module);
  ForkGuard::install();
  set_interrupt_check(throw_if_interrupted);
  module.def("synchronize", synchronize);
  module.def("devices", present_devices, nb::call_guard<WithoutGil>());
  module.def("operations", known_operations);
  module.def("load_plugin", [](const nb::bytes& path) { load_plugin({path.c_str(), path.size()}); });
}

}  // namespace cubefold::python
