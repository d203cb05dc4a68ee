// RMS, layer and group norm.
#include <cubefold/ir/fail.h>
#include <cubefold/ir/math.h>
#include <cubefold/reduce/fuse.h>
#include <cubefold/reduce/operation/functions/views.h>
#include <cubefold/reduce/operation/instructions/builtin.h>
#include <cubefold/reduce/operation/instructions/floats.h>
#include <cubefold/reduce/operation/instructions/statistics.h>

#include <numeric>

namespace cubefold {
namespace {

using ops::NormInputs;

/// Each of these two gives x normalised, and then the results of its fold.
Values over_rms(const Value& x, const Operands& given) {
  const Value rms = fold(root_mean_square(), x);
  return {x * inverse_deviation(rms, given.scalars[0]), rms};
}

Values standardised(const Value& x, const Operands& given) {
  const Values row = folds(mean_and_deviation(), {x});
  return joined({half_from_mean(x, row) * (2 * inverse_deviation(row[2], given.scalars[0]))}, row);
}

struct Norm {
  Values operator()(const Operands& given) const {
    Value x = given.inputs[0];
    if (has.residual) x = cast(x.type(), cast(given.outputs[1], x + given.inputs.back()));
    const Values plain = (is_centred ? standardised : over_rms)(x, given);
    Value y = plain[0];
    const Values affine = given.inputs.part(1, affine_inputs());
    if (!affine.empty())
      y = affine.size() == 2 ? fma(y, affine[0], affine[1]) : (has.weight ? y * affine[0] : y + affine[0]);
    return joined(has.residual ? Values{y, x} : Values{y}, plain.part(1, plain.size() - 1));
  }

  void operator()(std::span<TensorSpec> inputs, Axes& axes) const {
    const Extents shape = inputs[0].shape;
    for (std::size_t i = 0; i < inputs.size(); ++i) check_is_float(inputs[i], fmt::format("input {}", i));
    if (has.residual && inputs.back().shape != shape)
      invalid("the residual has shape {}, and x {}", shape_text(inputs.back().shape), shape_text(shape));
    if (groups > 0 && (shape.size() < 2 || shape[1] % groups != 0 || axes != Axes{1}))
      invalid("{} groups do not divide the channels of {}, which are on axis 1", groups, shape_text(shape));
    for (std::size_t i = 1; i <= affine_inputs(); ++i) {
      if (groups > 0 || inputs[i].shape.size() != shape.size())
        place_along(inputs[i], shape, axes, i == 1 && has.weight ? "the weight" : "the bias");
    }
    if (groups == 0) return;
    for (TensorSpec& input : inputs) split_axis(input, 1, groups);
    axes.resize(shape.size() - 1);
    std::iota(axes.begin(), axes.end(), 2);
  }

  std::size_t affine_inputs() const { return (has.weight ? 1 : 0) + (has.bias ? 1 : 0); }

  bool is_centred;
  std::int64_t groups;  ///< Or 0.
  NormInputs has;
};

Operation norm(const char* name, double eps, const Norm& kind) {
  static Lru<std::tuple<bool, std::int64_t, bool, bool, bool>, Operation> made(256);
  return made.get({kind.is_centred, kind.groups, kind.has.weight, kind.has.bias, kind.has.residual}, [&] {
    FuseShape shape{
        1 + kind.affine_inputs(), {{.like = 0}}, {{f64, eps}}, {kind.groups > 0 ? 1 : -1}, {}, kind};
    if (kind.has.residual) shape.outputs.push_back({.like = shape.inputs++});
    shape.outputs.insert(shape.outputs.end(), kind.is_centred ? 3 : 1, saved_output);
    return fuse(name, shape, kind);
  });
}

}  // namespace

Value inverse_deviation(const Value& deviation, const Value& eps) {
  const Value unit = inverse_scale(scale_of(max(deviation, sqrt(abs(eps)))));
  const Value scaled = deviation * unit;
  return rsqrt(fma(scaled, scaled, eps * unit * unit)) * unit;
}

Operation ops::rms_norm(NormInputs inputs) { return norm("rms_norm", 1e-6, {false, 0, inputs}); }
Operation ops::layer_norm(NormInputs inputs) { return norm("layer_norm", 1e-5, {true, 0, inputs}); }

Operation ops::group_norm(std::int64_t groups, NormInputs inputs) {
  if (groups < 1) invalid("group_norm: the number of groups is {}: use 1 or more", groups);
  return norm("group_norm", 1e-5, {true, groups, inputs});
}

}  // namespace cubefold
