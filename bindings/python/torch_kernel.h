// What PyTorch's dispatcher calls in place of one of its own kernels.
#pragma once

#include "call.h"

namespace cubefold::python {

/// Decides in Python once for each kind of call, and from then on runs no Python code.
class TorchKernel {
 public:
  /// Each function takes an operator's arguments. `choose` gives a Prepared, or None to leave such calls to
  /// `theirs`, or a function that converts the tensor first.
  TorchKernel(nb::object tensor_type, nb::object choose, nb::object theirs);

  nb::object operator()(const nb::args& arguments, const nb::kwargs& keywords);

  /// Takes calls from now on, and chooses for each kind afresh.
  void switch_on() {
    is_on_ = true;
    ++turn_;
  }
  /// Leaves every call to PyTorch, uncounted. The kernel stays registered, because removing it would free it
  /// under any thread that is in its operator.
  void switch_off() { is_on_ = false; }

  std::size_t ran = 0;
  std::size_t fell_back = 0;

 private:
  struct Choice {
    nb::object answer;
    Prepared* prepared;    ///< The answer, if it is one.
    nb::object arguments;  ///< Keeps alive those that the key holds by address.
  };

  /// An invalid object to fall back.
  nb::object try_ours(nb::handle x, const nb::args& arguments, const nb::kwargs& keywords);

  nb::object tensor_type_, choose_, theirs_;
  Memo<Choice> choices_;
  bool is_on_ = false;
  std::size_t turn_ = 0;  // how often it was switched on
};

/// For torch.py.
void define_torch_kernel(nb::module_& module);

}  // namespace cubefold::python
