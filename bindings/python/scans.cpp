#include "scans.h"

#include <cubefold/ir/fail.h>

#include "call.h"
#include "flag.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace cubefold::python {
namespace {

using namespace nb::literals;
using nb::handle;

/// The array or each of a tuple of them, and then any offsets.
std::vector<handle> inputs_of(handle x, handle offsets) {
  std::vector<handle> inputs;
  if (nb::isinstance<nb::tuple>(x)) {
    for (const handle array : x) inputs.push_back(array);
  } else {
    inputs.push_back(x);
  }
  if (!offsets.is_none()) inputs.push_back(offsets);
  return inputs;
}

std::optional<Segments> restarts_of(handle offsets, std::optional<std::int64_t> size) {
  if (size && !offsets.is_none()) invalid("scan takes offsets or a size, and was given both");
  if (size) return Segments{Segments::Form::Size, *size};
  return offsets.is_none() ? std::nullopt : std::optional(Segments{Segments::Form::Offsets});
}

nb::object run_scan(std::string_view operation, handle x, handle axis, Flag reverse, Flag exclusive,
                    handle offsets, std::optional<std::int64_t> size, handle dtype, handle out, Flag validate,
                    std::optional<std::int64_t> k, Flag largest, Flag with_indices,
                    std::optional<double> correction, Flag reproducible, handle index_dtype,
                    const std::optional<std::vector<double>>& scalars, handle strategy,
                    Flag batch_invariant) {
  const std::vector<handle> inputs = inputs_of(x, offsets);
  return run({.name = operation,
              .parameters = {k, !largest, with_indices, correction, reproducible},
              .inputs = inputs,
              .axis = axis,
              .dtype = dtype,
              .index_dtype = index_dtype,
              .out = out,
              .strategy = strategy,
              .batch_invariant = batch_invariant,
              .segments = restarts_of(offsets, size),
              .validate = validate && !offsets.is_none(),
              .scalars = scalars ? *scalars : std::span<const double>(),
              .scan = Scan{reverse, exclusive}});
}

}  // namespace

void define_scans(nb::module_& module) {
  const auto none = [](const char* name) { return nb::arg(name) = nb::none(); };
  module.def(
      "scan", run_scan, "operation"_a, "x"_a, "axis"_a = 0, nb::kw_only(), "reverse"_a = false,
      "exclusive"_a = false, none("offsets"), none("size"), none("dtype"), none("out"), "validate"_a = false,
      none("k"), "largest"_a = true, "with_indices"_a = false, none("correction"), "reproducible"_a = false,
      none("index_dtype"), none("scalars"), none("strategy"), "batch_invariant"_a = false,
      "The result of an operation for each prefix of an axis. x is a tuple if it reads several arrays.\n\n"
      "Output i is the result of elements 0 to i, or with reverse of elements i to the last. With "
      "exclusive it leaves element i out. The scan starts afresh at each of the offsets, or after every "
      "size elements. out may be an input.");

  const auto cumulative = [&](const char* name, const char* operation, const char* doc) {
    const auto function = [operation](handle x, handle axis, handle dtype, Flag include_initial, handle out,
                                      handle strategy, Flag batch_invariant) {
      return run({.name = operation,
                  .inputs = {&x, 1},
                  .axis = axis,
                  .dtype = dtype,
                  .out = out,
                  .strategy = strategy,
                  .batch_invariant = batch_invariant,
                  .scan = Scan{},
                  .include_initial = include_initial});
    };
    module.def(name, function, "x"_a, none("axis"), none("dtype"), "include_initial"_a = false, nb::kw_only(),
               none("out"), none("strategy"), "batch_invariant"_a = false, doc);
  };
  cumulative(
      "cumulative_sum", "sum",
      "The running sums along an axis, which only a 1-d array may leave out. With include_initial, the "
      "result is longer by one and starts with 0.");
  cumulative(
      "cumulative_prod", "prod",
      "The running products along an axis, which only a 1-d array may leave out. With include_initial, "
      "the result is longer by one and starts with 1.");
}

}  // namespace cubefold::python
