// The extension module cubefold._core. _core.pyi has its types.
#include <cubefold/reduce/plugin.h>

#include "call.h"
#include "flag.h"
#include "fused.h"
#include "gil.h"
#include "interrupt.h"
#include "lent_memory.h"
#include "result.h"
#include "scans.h"
#include "torch_kernel.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace cubefold::python {
namespace {

using namespace nb::literals;
using nb::handle;

/// The Python exception for each ErrorCode.
std::array<PyObject*, static_cast<int>(ErrorCode::Fault) + 1> exceptions;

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
      PyErr_Format(exceptions[static_cast<int>(failure.code())], "%s", failure.what());
    }
  });
}

/// An argument that defaults to None.
auto none(const char* name) { return nb::arg(name) = nb::none(); }

nb::object run_one(const char* name, const OperationParameters& parameters, handle x, handle axis,
                   Flag keepdims, handle dtype, handle out, handle strategy, Flag batch_invariant) {
  return run({.name = name,
              .parameters = parameters,
              .inputs = {&x, 1},
              .axis = axis,
              .keepdims = keepdims,
              .dtype = dtype,
              .out = out,
              .strategy = strategy,
              .batch_invariant = batch_invariant});
}

void define_reductions(nb::module_& module) {
  const auto plain = [&](const char* name, const char* doc) {
    module.def(
        name,
        [name](handle x, handle axis, Flag keepdims, handle dtype, handle out, handle strategy,
               Flag batch_invariant) {
          return run_one(name, {}, x, axis, keepdims, dtype, out, strategy, batch_invariant);
        },
        "x"_a, none("axis"), "keepdims"_a = false, none("dtype"), none("out"), nb::kw_only(),
        none("strategy"), "batch_invariant"_a = false, doc);
  };
  const auto adding = [&](const char* name, const char* doc) {
    module.def(
        name,
        [name](handle x, handle axis, Flag keepdims, handle dtype, handle out, Flag reproducible,
               handle strategy, Flag batch_invariant) {
          return run_one(name, {.reproducible = reproducible}, x, axis, keepdims, dtype, out, strategy,
                         batch_invariant);
        },
        "x"_a, none("axis"), "keepdims"_a = false, none("dtype"), none("out"), "reproducible"_a = false,
        nb::kw_only(), none("strategy"), "batch_invariant"_a = false, doc);
  };
  const auto spread = [&](const char* name, const char* doc) {
    module.def(
        name,
        [name](handle x, handle axis, double correction, Flag keepdims, handle dtype, handle out,
               handle strategy, Flag batch_invariant) {
          return run_one(name, {.correction = correction}, x, axis, keepdims, dtype, out, strategy,
                         batch_invariant);
        },
        "x"_a, none("axis"), "correction"_a = 0, "keepdims"_a = false, none("dtype"), none("out"),
        nb::kw_only(), none("strategy"), "batch_invariant"_a = false, doc);
  };
  const auto ranking = [&](const char* name, bool with_indices, const char* doc) {
    module.def(
        name,
        [=](handle x, std::int64_t k, handle axis, Flag largest, handle index_dtype, handle out,
            handle strategy, Flag batch_invariant) {
          return run({.name = name,
                      .parameters = {.k = k, .smallest = !largest, .with_indices = with_indices},
                      .inputs = {&x, 1},
                      .axis = axis,
                      .index_dtype = index_dtype,
                      .out = out,
                      .strategy = strategy,
                      .batch_invariant = batch_invariant});
        },
        "x"_a, "k"_a, "axis"_a = -1, "largest"_a = true, none("index_dtype"), none("out"), nb::kw_only(),
        none("strategy"), "batch_invariant"_a = false, doc);
  };

  adding("sum", "The sum. With reproducible, its bits depend on no order, plan or device.");
  adding("mean", "The mean. With reproducible, its bits depend on no order, plan or device.");
  plain("prod", "The product.");
  plain("max", "The greatest element, or NaN if there is one.");
  plain("min", "The least element, or NaN if there is one.");
  plain("minmax", "The least and the greatest element, from one pass.");
  plain("maxabs", "The greatest magnitude.");
  plain("argmax", "The index of the first greatest element, or of the first NaN. dtype is the index type.");
  plain("argmin", "The index of the first least element, or of the first NaN. dtype is the index type.");
  plain("any", "Whether any element is not zero.");
  plain("all", "Whether no element is zero.");
  plain("count_nonzero", "How many elements are not zero.");
  spread("var", "The sum of squared deviations, over the count less the correction.");
  spread("std", "The square root of var.");
  plain("logsumexp", "The logarithm of the sum of exponentials, with no overflow.");
  plain("l1norm", "The sum of magnitudes.");
  plain("l2norm", "The root of the sum of squares, with no overflow or underflow.");
  plain("nansum", "The sum of the elements that are not NaN.");
  plain("nanmean", "The mean of the elements that are not NaN.");
  plain("nanmax", "The greatest element that is not NaN.");
  plain("nanmin", "The least element that is not NaN.");
  ranking("topk", true, "The k best along one axis, best first, as (values, indices).");
  ranking("argtopk", false, "The indices of the k best along one axis, best first.");
}

/// Everything that a Call can say, for the functions that are written in Python.
void define_run(nb::module_& module) {
  nb::enum_<Step>(module, "Step")
      .value("WHOLE", Step::Whole)
      .value("TO_STATES", Step::ToStates)
      .value("MERGE_STATES", Step::MergeStates)
      .value("FINISH_STATES", Step::FinishStates);
  nb::enum_<Segments::Form>(module, "Form")
      .value("SIZE", Segments::Form::Size)
      .value("OFFSETS", Segments::Form::Offsets)
      .value("BOUNDS", Segments::Form::Bounds);
  module.def(
      "run",
      [](std::string_view name, const nb::tuple& arrays, handle axis, Flag keepdims, handle dtype, handle out,
         std::optional<Segments::Form> form, std::int64_t size, Flag validate, Step step, handle elements,
         std::int64_t first_index, std::optional<std::int64_t> k, Flag largest, Flag with_indices,
         std::optional<double> correction, Flag reproducible, handle index_dtype, handle strategy,
         Flag batch_invariant, const std::vector<double>& scalars, Flag has_weight, Flag has_bias,
         Flag has_residual, std::optional<std::int64_t> groups, std::string_view reduction, Flag saves,
         Flag backward, std::optional<std::int64_t> key_size, Flag are_grouped, Flag gathers,
         Flag is_weighted, std::optional<double> fill, Flag accumulate, Flag allow_atomics) {
        std::vector<handle> inputs;
        for (const handle array : arrays) inputs.push_back(array);
        return run({.name = name,
                    .parameters = {k,
                                   !largest,
                                   with_indices,
                                   correction,
                                   reproducible,
                                   {has_weight, has_bias, has_residual},
                                   groups,
                                   parse_loss_reduction(reduction),
                                   saves,
                                   backward},
                    .inputs = inputs,
                    .axis = axis,
                    .keepdims = keepdims,
                    .dtype = dtype,
                    .index_dtype = index_dtype,
                    .out = out,
                    .strategy = strategy,
                    .batch_invariant = batch_invariant,
                    .segments = form ? std::optional(Segments{*form, size}) : std::nullopt,
                    .validate = validate && form,
                    .step = step,
                    .elements = elements,
                    .first_index = first_index,
                    .scalars = scalars,
                    .keys = key_size ? std::optional(Keys{*key_size, are_grouped}) : std::nullopt,
                    .gather = gathers,
                    .weights = is_weighted,
                    .fill = fill,
                    .into_output = accumulate,
                    .allow_atomics = allow_atomics});
      },
      "name"_a, "inputs"_a, none("axis"), "keepdims"_a = false, none("dtype"), none("out"), none("form"),
      "size"_a = 0, "validate"_a = false, "step"_a = Step::Whole, none("elements"), "first_index"_a = 0,
      none("k"), "largest"_a = true, "with_indices"_a = false, none("correction"), "reproducible"_a = false,
      none("index_dtype"), none("strategy"), "batch_invariant"_a = false, "scalars"_a = std::vector<double>(),
      "has_weight"_a = false, "has_bias"_a = false, "has_residual"_a = false, none("groups"),
      "reduction"_a = "none", "saves"_a = false, "backward"_a = false, none("key_size"),
      "are_grouped"_a = false, "gathers"_a = false, "is_weighted"_a = false, none("fill"),
      "accumulate"_a = false, "allow_atomics"_a = false);
}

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
  define_reductions(module);
  define_fused(module);
  define_scans(module);
  define_run(module);
  define_torch_kernel(module);
  ExportedResult::define(module);
  ForkGuard::install();
  set_interrupt_check(throw_if_interrupted);
  module.def("synchronize", synchronize, "x"_a,
             "Wait for the work queued on the current stream of x's device, and raise any deferred error.");
  const nb::call_guard<WithoutGil> others_run;
  module.def("devices", present_devices, others_run, "The names of this machine's devices, best first.");
  module.def("operations", known_operations, "The names that reduce() takes, and that of group().");
  module.def("load_plugin", [](const nb::bytes& path) { load_plugin({path.c_str(), path.size()}); });
}

}  // namespace cubefold::python
