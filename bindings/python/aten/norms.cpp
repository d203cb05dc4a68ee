// Rules for layer, RMS and group norm. PyTorch's forward operators give each row's mean and rstd, which is
// 1 / sqrt(variance + eps), and its backward operators take them back.
#include <cubefold/ir/math.h>
#include <cubefold/reduce/operation/instructions/statistics.h>
#include <cubefold/runtime/lru.h>

#include "call.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace cubefold::python::aten {
namespace {

/// Which of a function's optional tensors are there. Without a mean it is RMS norm.
struct Has {
  bool mean = false, weight = false, bias = false;
  bool weight_gradient = false, bias_gradient = false;

  friend auto operator<=>(const Has&, const Has&) = default;
};

/// What `make` gives, made once for each Has.
template <Operation (*make)(Has)>
Operation variant_of(Has has) {
  static Lru<Has, Operation> made(32);
  return made.get(has, [&] { return make(has); });
}

std::size_t count(std::initializer_list<bool> flags) { return std::ranges::count(flags, true); }

/// The weight and the bias are the last inputs.
Value with_parameters(const Value& y, Has has, const Values& inputs) {
  if (has.weight && has.bias) return fma(y, inputs[inputs.size() - 2], inputs.back());
  return has.weight ? y * inputs.back() : (has.bias ? y + inputs.back() : y);
}

/// (x, weight, bias) -> (y, mean, rstd)
Operation normalise(Has has) {
  FuseShape shape{count({true, has.weight, has.bias}), {{.like = 0}, {}}, {{}}};
  if (has.mean) shape.outputs.emplace_back();
  return fuse(
      has.mean ? "norm_with_statistics" : "rms_norm_with_statistics", shape, [has](const Operands& given) {
        const Value& x = given.inputs[0];
        const Values row = folds(has.mean ? mean_and_deviation() : root_mean_square(), {x});
        const Value rstd = inverse_deviation(row.back(), given.scalars[0]);
        const Value y =
            with_parameters(has.mean ? half_from_mean(x, row) * (2 * rstd) : x * rstd, has, given.inputs);
        return has.mean ? Values{y, row[0] + row[1], rstd} : Values{y, rstd};
      });
}

// The same in two steps, each of which can read whole lines however many pixels a channel has.

/// x -> (the mean's centre and rest, and rstd, for the second step; then the mean and rstd)
Values statistics(const Operands& given) {
  const Values row = folds(mean_and_deviation(), given.inputs);
  const Value rstd = inverse_deviation(row.back(), given.scalars[0]);
  return {row[0], row[1], rstd, row[0] + row[1], rstd};
}

/// (x, those three, weight, bias) -> y
Operation apply_statistics(Has has) {
  return fuse("apply_statistics", {4 + count({has.weight, has.bias}), {{.like = 0}}},
              [has](const Operands& given) {
                const Values& in = given.inputs;
                return Values{with_parameters(half_from_mean(in[0], in.part(1, 2)) * (2 * in[3]), has, in)};
              });
}

/// Adds the gradients of the weight and the bias that are wanted, which are like the last input.
FuseShape with_parameter_gradients(FuseShape shape, Has has) {
  shape.outputs.insert(shape.outputs.end(), count({has.weight_gradient, has.bias_gradient}),
                       {.like = shape.inputs - 1, .is_summed = true});
  return shape;
}

Values with_parameter_gradients(Values outputs, Has has, const Value& of_weight, const Value& of_bias) {
  if (has.weight_gradient) outputs.push_back(of_weight);
  if (has.bias_gradient) outputs.push_back(of_bias);
  return outputs;
}

/// (x, dy, rstd, mean, the weight or else the bias) -> (dx, dweight, dbias)
Operation gradients(Has has) {
  const FuseShape shape{3 + count({has.mean, has.weight || has.bias}), {{.like = 0}}};
  return fuse("norm_gradients", with_parameter_gradients(shape, has), [has](const Operands& given) {
    const Value &x = given.inputs[0], &dy = given.inputs[1], &rstd = given.inputs[2];
    const Value normal = (has.mean ? x - given.inputs[3] : x) * rstd;
    const Value slope = has.weight ? dy * given.inputs.back() : dy;
    const auto mean_of = [&](const Value& term) { return fold(ops::sum(), term) / given.count; };
    const Value rest = fma(normal, -mean_of(slope * normal), slope);
    return with_parameter_gradients({(has.mean ? rest - mean_of(slope) : rest) * rstd}, has, dy * normal, dy);
  });
}

// Group norm's gradients take three steps, so that those of its parameters need no pass of their own.

/// (x, dy, mean) -> (the sums of dy * (x - mean), and of dy), for each channel of each image
Values channel_sums(const Operands& given) {
  const Value& dy = given.inputs[1];
  return {fold(ops::sum(), dy * (given.inputs[0] - given.inputs[2])), fold(ops::sum(), dy)};
}

/// (those two sums, rstd, weight) -> (two terms of dx for each group, dweight, dbias). The scalar is the
/// number of elements in a group.
Operation group_terms(Has has) {
  const FuseShape shape{3 + count({has.weight}), {{}, {}}, {{}}};
  return fuse("group_terms", with_parameter_gradients(shape, has), [has](const Operands& given) {
    const Value& rstd = given.inputs[2];
    const Value with_normal = given.inputs[0] * rstd, &alone = given.inputs[1];
    const auto term = [&](const Value& sum) {
      return fold(ops::sum(), has.weight ? sum * given.inputs[3] : sum) * -rstd / given.scalars[0];
    };
    return with_parameter_gradients({term(with_normal) * rstd, term(alone)}, has, with_normal, alone);
  });
}

/// (x, dy, mean, rstd, those two terms, weight) -> dx
Operation group_input_gradient(Has has) {
  return fuse("group_input_gradient", {6 + count({has.weight}), {{.like = 0}}}, [has](const Operands& given) {
    const Values& in = given.inputs;
    return Values{fma(in[1], has.weight ? in[3] * in[6] : in[3], fma(in[0] - in[2], in[4], in[5]))};
  });
}

/// The type that a norm's parameters must have. The CPU also takes f32 ones for a 16-bit x.
Type parameter_type(const Call& call, const Array& x, const Array& weight, const Array& bias) {
  const Array& given = weight ? weight : bias;
  return call.is_on_cpu() && given && given.type() == wide_float(x.type()) ? given.type() : x.type();
}

bool is_absent_or(const Array& x, Type type, const Extents& shape) {
  return !x || (x.type() == type && x.shape() == shape);
}

/// The last axes of x, which a layer or RMS norm runs over.
struct Rows {
  Rows(const Array& x, const Extents& normalised) : axes(normalised.size()), shape(x.shape()) {
    const int first = x.rank() - static_cast<int>(axes.size());
    if (!x.type().is_float() || axes.empty() || first < 0 ||
        !std::equal(normalised.begin(), normalised.end(), shape.begin() + first))
      invalid("a norm takes floats that end in the normalised shape");
    std::iota(axes.begin(), axes.end(), first);
    std::fill(shape.begin() + first, shape.end(), 1);
  }

  Axes axes;
  Extents shape;  ///< Of a tensor with a value for each row.
};

Results layer_norm(const Call& call, const Array& x, const Extents& normalised, const Array& weight,
                   const Array& bias, double eps) {
  const Rows rows(x, normalised);
  const Type type = parameter_type(call, x, weight, bias), saved = call.is_on_cpu() ? type : wide_float(type);
  if (!is_absent_or(weight, type, normalised) || !is_absent_or(bias, type, normalised)) return {};
  const Array y = call.empty(x.type(), x.shape());
  const Array mean = call.empty(saved, rows.shape), rstd = call.empty(saved, rows.shape);
  call.run(variant_of<normalise>({true, bool(weight), bool(bias)}), {x, weight, bias}, {y, mean, rstd},
           {.axes = rows.axes, .scalars = {eps}});
  return {y, mean, rstd};
}

Results rms_norm(const Call& call, const Array& x, const Extents& normalised, const Array& weight,
                 std::optional<double> eps) {
  const Rows rows(x, normalised);
  if (!is_absent_or(weight, x.type(), normalised)) return {};
  const double usual_eps =
      x.type() == f64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  const Array y = call.empty(x.type(), x.shape()), rstd = call.empty(wide_float(x.type()), rows.shape);
  call.run(variant_of<normalise>({false, bool(weight)}), {x, weight}, {y, rstd},
           {.axes = rows.axes, .scalars = {eps.value_or(usual_eps)}});
  return {y, rstd};
}

/// `wanted` has a flag for the gradient of x, of the weight, and of the bias.
Results layer_norm_backward(const Call& call, const Array& dy, const Array& x, const Extents& normalised,
                            const Array& mean, const Array& rstd, const Array& weight, const Array& bias,
                            const Extents& wanted) {
  const Rows rows(x, normalised);
  const Has has{bool(mean), bool(weight), !weight && bias, wanted.at(1) != 0, wanted.at(2) != 0};
  const Type type = parameter_type(call, x, weight, bias);
  if (!is_absent_or(dy, x.type(), x.shape()) || !is_absent_or(weight, type, normalised) ||
      !is_absent_or(bias, type, normalised) || (has.weight_gradient && !weight) ||
      (has.bias_gradient && !bias))
    return {};
  const Array dx = call.empty(x.type(), x.shape());
  const Array dweight = has.weight_gradient ? call.empty(type, normalised) : Array();
  const Array dbias = has.bias_gradient ? call.empty(type, normalised) : Array();
  const Array row_rstd = call.reshaped(rstd, rows.shape), row_mean = call.reshaped(mean, rows.shape);
  call.run(variant_of<gradients>(has), {x, dy, row_rstd, row_mean, weight ? weight : bias},
           {dx, dweight, dbias}, {.axes = rows.axes});
  return {wanted[0] != 0 ? dx : Array(), dweight, dbias};
}

Results rms_norm_backward(const Call& call, const Array& dy, const Array& x, const Extents& normalised,
                          const Array& rstd, const Array& weight, const Extents& wanted) {
  return layer_norm_backward(call, dy, x, normalised, {}, rstd, weight, {}, {wanted.at(0), wanted.at(1), 0});
}

/// Views of a group norm's tensors, whose axes are the image, the group, the channel in it, and the pixel.
struct Groups {
  Groups(const Array& whole, std::int64_t images, std::int64_t channels, std::int64_t pixels,
         std::int64_t groups)
      : shape{images, groups, channels / std::max<std::int64_t>(groups, 1), pixels},
        of_parameter{groups, shape[2], 1},
        x(whole.viewed(shape)) {
    const auto lies_as = [&](const Extents& strides) {
      for (std::size_t i = 0; i < shape.size(); ++i) {
        if (shape[i] > 1 && x.strides()[i] != strides[i]) return false;
      }
      return true;
    };
    if (!x || !x.type().is_float() ||
        !(lies_as(strides_of({x.type(), shape})) || lies_as({channels * pixels, shape[2], 1, channels})))
      invalid("group norm takes floats that are contiguous or channels-last");
  }

  /// On the CPU, PyTorch is slower only for 16-bit floats that are channels-last.
  bool suits_pytorch(const Call& call) const {
    return call.is_on_cpu() && (x.type().bytes() > 2 || x.strides().back() == 1);
  }

  /// Whether a channel's pixels are no whole number of lines, and there is enough work to repay a second
  /// launch.
  bool has_odd_channels() const {
    return x.strides().back() == 1 && shape[3] > 1 && shape[3] * x.type().bytes() % 16 != 0 &&
           x.size() >= 1 << 18;
  }

  Extents shape, of_parameter;
  Array x;
};

Results group_norm(const Call& call, const Array& x, const Array& weight, const Array& bias,
                   std::int64_t images, std::int64_t channels, std::int64_t pixels, std::int64_t groups,
                   double eps) {
  const Groups cut(x, images, channels, pixels, groups);
  if (call.yields_if(cut.suits_pytorch(call))) return {};
  const Type type = parameter_type(call, x, weight, bias);
  if (!is_absent_or(weight, type, {channels}) || !is_absent_or(bias, type, {channels})) return {};
  const Array y = call.empty(x.type(), x.shape(), x.strides());
  const Array mean = call.empty(type, {images, groups}), rstd = call.empty(type, {images, groups});
  const Array scale = call.reshaped(weight, cut.of_parameter), shift = call.reshaped(bias, cut.of_parameter);
  const Array cut_y = y.viewed(cut.shape);
  const Has has{true, bool(weight), bool(bias)};
  const Options options{.axes = Axes{2, 3}, .scalars = {eps}};
  if (!cut.has_odd_channels()) {
    call.run(variant_of<normalise>(has), {cut.x, scale, shift}, {cut_y, mean, rstd}, options);
    return {y, mean, rstd};
  }
  static const Operation first = fuse("statistics", {1, std::vector<FusedOutput>(5), {{}}}, statistics);
  const auto of_groups = [&] { return call.empty(wide_float(x.type()), {images, groups, 1, 1}); };
  const Array centre = of_groups(), rest = of_groups(), wide_rstd = of_groups();
  call.run(first, {cut.x}, {centre, rest, wide_rstd, mean, rstd}, options);
  call.run(variant_of<apply_statistics>(has), {cut.x, centre, rest, wide_rstd, scale, shift}, {cut_y});
  return {y, mean, rstd};
}

Results group_norm_backward(const Call& call, const Array& dy, const Array& x, const Array& mean,
                            const Array& rstd, const Array& weight, std::int64_t images,
                            std::int64_t channels, std::int64_t pixels, std::int64_t groups,
                            const Extents& wanted) {
  const Groups cut(x, images, channels, pixels, groups);
  if (call.yields_if(cut.suits_pytorch(call))) return {};
  const Has has{true, bool(weight), false, wanted.at(1) != 0, wanted.at(2) != 0};
  const Type type = parameter_type(call, x, weight, {}), wide = wide_float(x.type());
  if (!is_absent_or(dy, x.type(), x.shape()) || !is_absent_or(weight, type, {channels}) ||
      (!weight && (has.weight_gradient || has.bias_gradient)))
    return {};
  const Extents of_group{images, groups, 1, 1}, of_channel{images, groups, cut.shape[2], 1};
  const Array cut_dy = call.reshaped(dy, cut.shape), scale = call.reshaped(weight, cut.of_parameter);
  const Array group_mean = call.reshaped(mean, of_group), group_rstd = call.reshaped(rstd, of_group);

  static const Operation sums = fuse("channel_sums", {3, {{}, {}}}, channel_sums);
  const Array with_x = call.empty(wide, of_channel), alone = call.empty(wide, of_channel);
  call.run(sums, {cut.x, cut_dy, group_mean}, {with_x, alone});

  const Array slope = call.empty(wide, of_group), offset = call.empty(wide, of_group);
  const Array dweight = has.weight_gradient ? call.empty(type, {channels}) : Array();
  const Array dbias = has.bias_gradient ? call.empty(type, {channels}) : Array();
  const Array cut_dweight = call.reshaped(dweight, cut.of_parameter);
  const Array cut_dbias = call.reshaped(dbias, cut.of_parameter);
  call.run(variant_of<group_terms>(has), {with_x, alone, group_rstd, scale},
           {slope, offset, cut_dweight, cut_dbias},
           {.axes = Axes{2}, .scalars = {static_cast<double>(cut.shape[2] * pixels)}});
  if (wanted[0] == 0) return {{}, dweight, dbias};

  const Array dx = call.empty(x.type(), x.shape(), x.strides()), cut_dx = dx.viewed(cut.shape);
  call.run(variant_of<group_input_gradient>({.weight = has.weight}),
           {cut.x, cut_dy, group_mean, group_rstd, slope, offset, scale}, {cut_dx});
  return {dx, dweight, dbias};
}

}  // namespace

Rules norm_rules() {
  return {
      for_gpus({"native_layer_norm", layer_norm}),
      for_gpus({"native_layer_norm_backward", layer_norm_backward}),
      {"_fused_rms_norm", rms_norm},
      {"_fused_rms_norm_backward", rms_norm_backward},
      {"native_group_norm", group_norm},
      {"native_group_norm_backward", group_norm_backward},
  };
}

}  // namespace cubefold::python::aten
