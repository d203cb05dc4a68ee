#include "torch_screen.h"

#include <algorithm>
#include <span>

namespace cubefold::python {
namespace {

nb::object interned(const char* name) { return nb::steal(PyUnicode_InternFromString(name)); }

}  // namespace

TorchScreen::Global::Global(const char* module, const char* variable)
    : all(nb::module_::import_(module).attr("__dict__")), name(interned(variable)) {}

TorchScreen::TorchScreen(nb::handle type, nb::handle adapter)
    : requires_grad_(interned("requires_grad")),
      is_negated_(type.attr("is_neg")),
      storage_offset_(type.attr("storage_offset")),
      is_jit_tracing_(adapter.attr("is_jit_tracing")),
      is_grad_enabled_(adapter.attr("module").attr("is_grad_enabled")),
      is_transforming_(adapter.attr("is_transforming")) {}

bool TorchScreen::may_hide_something(nb::handle tensor) const {
  return (nb::getattr(tensor, requires_grad_).is(Py_True) && is_grad_enabled_().is(Py_True)) ||
         is_negated_(tensor).is(Py_True) || !dual_level_.value().is(no_dual_level_);
}

bool TorchScreen::may_be_traced() const {
  return !is_in_dispatch_mode_.value().is(Py_False) || is_jit_tracing_().is(Py_True) ||
         is_transforming_().is(Py_True);
}

bool TorchScreen::lacks_memory(nb::handle tensor, const dlpack::Tensor& exported) const {
  const auto address = reinterpret_cast<std::uintptr_t>(exported.first());
  // No offset is this large and most addresses are, which spares most calls the question.
  if (address >= std::uintptr_t{1} << 44) return false;
  const auto offset = nb::cast<std::uintptr_t>(storage_offset_(tensor)) * (exported.type.bits / 8);
  const bool is_empty = std::ranges::count(std::span(exported.shape, exported.rank), 0) > 0;
  return (address == 0 || address == offset) && !is_empty;
}

}  // namespace cubefold::python
