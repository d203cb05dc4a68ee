#include "torch_kernel.h"

#include "flag.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <bit>

namespace cubefold::python {
namespace {

/// The dispatcher makes numbers, names and lists anew for each call. None, bools and dtypes last.
void describe(nb::handle argument, CallKey& key) {
  const nb::handle type = argument.type();
  key.add(type.ptr());
  if (std::int64_t number = 0; PyLong_CheckExact(argument.ptr()) && nb::try_cast(argument, number)) {
    key.add(true, number);
  } else if (PyFloat_CheckExact(argument.ptr())) {
    key.add(std::bit_cast<std::int64_t>(PyFloat_AsDouble(argument.ptr())));
  } else if (PyUnicode_CheckExact(argument.ptr())) {
    key.add_all(std::string_view(nb::borrow<nb::str>(argument).c_str()));
  } else if (PyList_CheckExact(argument.ptr())) {
    const auto items = nb::borrow<nb::list>(argument);
    key.add(items.size());
    for (const nb::handle item : items) describe(item, key);
  } else {
    key.add(false, argument.ptr());
  }
}

}  // namespace

TorchKernel::TorchKernel(nb::object tensor_type, nb::object choose, nb::object theirs)
    : tensor_type_(std::move(tensor_type)), choose_(std::move(choose)), theirs_(std::move(theirs)) {}

nb::object TorchKernel::operator()(const nb::args& arguments, const nb::kwargs& keywords) {
  if (!is_on_) return theirs_(*arguments, **keywords);
  const nb::handle x = arguments[0];
  if (nb::isinstance(x, tensor_type_)) {
    if (nb::object result = try_ours(x, arguments, keywords); result.is_valid()) {
      ++ran;
      return result;
    }
  }
  ++fell_back;
  return theirs_(*arguments, **keywords);
}

nb::object TorchKernel::try_ours(nb::handle x, const nb::args& arguments, const nb::kwargs& keywords) {
  View view;
  try {
    view.open(x, Access::Unchecked);  // gradients and negation are dealt with above a kernel
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    return {};  // DLPack lacks its dtype
  }
  if (!view.is_aligned() || view.lacks_memory()) return {};
  const auto describe_call = [&](CallKey& key) {
    key.add(turn_, view.place(), arguments.size());
    view.describe(key);
    for (std::size_t i = 1; i < arguments.size(); ++i) describe(arguments[i], key);
    for (const auto [name, value] : keywords) {
      describe(name, key);
      describe(value, key);
    }
  };
  const std::shared_ptr<Choice> choice = choices_.find(describe_call, [&] {
    const nb::object rest = nb::handle(arguments)[nb::slice(std::size_t{1}, arguments.size())];
    Choice made{choose_(x, *rest, **keywords), nullptr, nb::make_tuple(rest, keywords)};
    nb::try_cast(made.answer, made.prepared);
    return made;
  });
  if (choice->prepared == nullptr)
    return choice->answer.is_none() ? nb::object() : try_ours(choice->answer(x), arguments, keywords);
  try {
    return run(*choice->prepared, {&view, 1}, 1);
  } catch (const Error& error) {
    // Invalid passes, since it may be the deferred error of an earlier call, which is thrown only once.
    if (error.code() != ErrorCode::Unsupported && error.code() != ErrorCode::OutOfMemory) throw;
    return {};
  }
}

void define_torch_kernel(nb::module_& module) {
  using namespace nb::literals;
  using nb::handle;
  const auto none = [](const char* name) { return nb::arg(name) = nb::none(); };
  nb::set_leak_warnings(false);  // PyTorch keeps the last kernel registered for an operator until after exit
  const nb::class_<Prepared> opaque(module, "Prepared");
  module.def(
      "prepare",
      [](std::string_view name, handle x, handle axis, Flag keepdims, handle dtype,
         std::optional<double> correction, std::optional<std::int64_t> k, Flag largest, handle strategy,
         Flag batch_invariant) {
        return prepare({.name = name,
                        .parameters = {k, !largest, k.has_value(), correction},
                        .inputs = {&x, 1},
                        .axis = axis,
                        .keepdims = keepdims,
                        .dtype = dtype,
                        .strategy = strategy,
                        .batch_invariant = batch_invariant,
                        .access = Access::Unchecked});
      },
      "name"_a, "x"_a, "axis"_a.none(), "keepdims"_a, none("dtype"), none("correction"), none("k"),
      "largest"_a = true, none("strategy"), "batch_invariant"_a = false);
  nb::class_<TorchKernel>(module, "TorchKernel")
      .def(nb::init<nb::object, nb::object, nb::object>(), "tensor_type"_a, "choose"_a, "theirs"_a)
      .def("__call__",
           [](TorchKernel& kernel, const nb::args& arguments, const nb::kwargs& keywords) {
             return waiting_at_shutdown([&] { return kernel(arguments, keywords); });
           })
      .def("switch_on", &TorchKernel::switch_on)
      .def("switch_off", &TorchKernel::switch_off)
      .def_rw("ran", &TorchKernel::ran)
      .def_rw("fell_back", &TorchKernel::fell_back);
}

}  // namespace cubefold::python
