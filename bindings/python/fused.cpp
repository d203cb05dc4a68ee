#include "fused.h"

#include <cubefold/ir/fail.h>

#include "call.h"
#include "flag.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <array>

namespace cubefold::python {
namespace {

using namespace nb::literals;
using nb::handle;

/// An array, and then up to three others that are not None.
class Inputs {
 public:
  explicit Inputs(handle first) : arrays_{first} {}

  /// Tells whether it was given.
  bool add(handle array) {
    if (array.is_none()) return false;
    arrays_.at(count_++) = array;
    return true;
  }

  std::span<const handle> all() const { return {arrays_.data(), count_}; }

 private:
  std::array<handle, 4> arrays_;
  std::size_t count_ = 1;
};

/// The keywords that every function ends with.
struct Common {
  handle out, strategy;
  bool batch_invariant;
};

nb::object run_with(Call call, const Common& common) {
  call.out = common.out;
  call.strategy = common.strategy;
  call.batch_invariant = common.batch_invariant;
  return run(call);
}

struct NormArrays {
  handle x, weight, bias = Py_None, residual = Py_None;
};

nb::object run_norm(const char* name, const NormArrays& arrays, double eps, handle axis, const Common& common,
                    std::optional<std::int64_t> groups = {}) {
  Inputs inputs(arrays.x);
  const ops::NormInputs has{inputs.add(arrays.weight), inputs.add(arrays.bias), inputs.add(arrays.residual)};
  return run_with({.name = name,
                   .parameters = {.inputs = has, .groups = groups},
                   .inputs = inputs.all(),
                   .axis = axis,
                   .scalars = {&eps, 1}},
                  common);
}

nb::object rms_norm(handle x, handle weight, double eps, handle axis, handle residual, handle out,
                    handle strategy, Flag batch_invariant) {
  return run_norm("rms_norm", {.x = x, .weight = weight, .residual = residual}, eps, axis,
                  {out, strategy, batch_invariant});
}

nb::object layer_norm(handle x, handle weight, handle bias, double eps, handle axis, handle residual,
                      handle out, handle strategy, Flag batch_invariant) {
  return run_norm("layer_norm", {x, weight, bias, residual}, eps, axis, {out, strategy, batch_invariant});
}

nb::object group_norm(handle x, std::int64_t groups, handle weight, handle bias, double eps, handle out,
                      handle strategy, Flag batch_invariant) {
  return run_norm("group_norm", {x, weight, bias}, eps, Py_None, {out, strategy, batch_invariant}, groups);
}

nb::object cross_entropy(handle logits, handle target, handle axis, handle weight, std::int64_t ignore_index,
                         double label_smoothing, std::string_view reduction, handle out, handle strategy,
                         Flag batch_invariant) {
  const std::array inputs{logits, target, weight};
  const bool has_weight = !weight.is_none();
  const std::array scalars{static_cast<double>(ignore_index), label_smoothing};
  return run_with(
      {.name = "cross_entropy",
       .parameters = {.inputs = {.weight = has_weight}, .reduction = parse_loss_reduction(reduction)},
       .inputs = {inputs.data(), has_weight ? 3U : 2U},
       .axis = axis,
       .scalars = scalars},
      {out, strategy, batch_invariant});
}

nb::object quantize(handle x, handle dtype, std::optional<std::int64_t> block, handle axis, handle out,
                    handle strategy, Flag batch_invariant) {
  Call call{.name = "quantize", .inputs = {&x, 1}, .axis = axis, .dtype = dtype};
  if (block) call.segments = Segments{Segments::Form::Size, *block};
  return run_with(call, {out, strategy, batch_invariant});
}

}  // namespace

ops::LossReduction parse_loss_reduction(std::string_view name) {
  if (name == "none") return ops::LossReduction::None;
  if (name == "sum") return ops::LossReduction::Sum;
  if (name == "mean") return ops::LossReduction::Mean;
  invalid("the reduction is '{}': use 'none', 'sum' or 'mean'", name);
}

void define_fused(nb::module_& module) {
  const auto none = [](const char* name) { return nb::arg(name) = nb::none(); };
  const auto define = [&](const char* name, auto function, const char* doc, const auto&... arguments) {
    module.def(name, function, arguments..., none("out"), none("strategy"), "batch_invariant"_a = false, doc);
  };
  const auto plain = [&](const char* name, const char* doc) {
    const auto function = [name](handle x, handle axis, handle out, handle strategy, Flag batch_invariant) {
      return run_with({.name = name, .inputs = {&x, 1}, .axis = axis}, {out, strategy, batch_invariant});
    };
    define(name, function, doc, "x"_a, "axis"_a = -1, nb::kw_only());
  };

  plain("softmax", "The exponentials of x over their sum along the axis, with no overflow.");
  plain("log_softmax", "The logarithm of softmax, with no overflow.");
  define("rms_norm", rms_norm,
         "x / sqrt(mean(x * x) + eps) * weight. A residual is added to x first, and the result is then "
         "(y, x + residual).",
         "x"_a, none("weight"), nb::kw_only(), "eps"_a = 1e-6, "axis"_a = -1, none("residual"));
  define("layer_norm", layer_norm,
         "(x - mean(x)) / sqrt(var(x) + eps) * weight + bias. A residual is added to x first, and the result "
         "is then (y, x + residual).",
         "x"_a, none("weight"), none("bias"), nb::kw_only(), "eps"_a = 1e-5, "axis"_a = -1, none("residual"));
  define("group_norm", group_norm,
         "Layer norm over each group of the channels, which are on axis 1, and over all later axes.", "x"_a,
         "groups"_a, none("weight"), none("bias"), nb::kw_only(), "eps"_a = 1e-5);
  define("cross_entropy", cross_entropy,
         "The loss of logits against class indices, as in PyTorch. reduction is 'none', 'sum' or 'mean'.",
         "logits"_a, "target"_a, nb::kw_only(), "axis"_a = 1, none("weight"), "ignore_index"_a = -100,
         "label_smoothing"_a = 0.0, "reduction"_a = "none");
  define(
      "quantize", quantize,
      "(values, scales): x as float8_e4m3fn, float8_e5m2 or int8, with a float32 scale for each row, or for "
      "each block of that many elements.",
      "x"_a, "dtype"_a, nb::kw_only(), none("block"), "axis"_a = -1);
}

}  // namespace cubefold::python
