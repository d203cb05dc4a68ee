// A PyTorch tensor may be more than its memory shows, or have none, and DLPack does not say so.
#pragma once

#include <cubefold/c/dlpack.h>

#include <nanobind/nanobind.h>

namespace cubefold::python {

namespace nb = nanobind;

/// The questions that every call asks about a tensor of one type, with no Python code run.
class TorchScreen {
 public:
  TorchScreen(nb::handle type, nb::handle adapter);

  // If neither holds, Torch.is_traced() of _libraries.py would be false.
  bool may_hide_something(nb::handle tensor) const;
  bool may_be_traced() const;
  /// A tensor that wraps others, or whose storage was freed, exports its offset from null as an address.
  bool lacks_memory(nb::handle tensor, const dlpack::Tensor& exported) const;

 private:
  /// A variable of a module.
  struct Global {
    Global(const char* module, const char* variable);
    /// Null if this PyTorch has no such variable.
    nb::handle value() const { return PyDict_GetItemWithError(all.ptr(), name.ptr()); }

    nb::object all, name;
  };

  nb::object requires_grad_, is_negated_, storage_offset_, is_jit_tracing_, is_grad_enabled_,
      is_transforming_;
  Global dual_level_{"torch.autograd.forward_ad", "_current_level"};
  Global is_in_dispatch_mode_{"torch.utils._python_dispatch", "_is_in_torch_dispatch_mode"};
  nb::object no_dual_level_ = nb::int_(-1);  // Python has one object for each small integer
};

}  // namespace cubefold::python
