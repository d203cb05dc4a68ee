// Softmax, its logarithm, and cross-entropy.
#include <cubefold/ir/fail.h>
#include <cubefold/ir/math.h>
#include <cubefold/reduce/fuse.h>
#include <cubefold/reduce/operation/functions/views.h>
#include <cubefold/reduce/operation/instructions/builtin.h>
#include <cubefold/reduce/operation/instructions/statistics.h>

namespace cubefold {
namespace {

using ops::LossReduction;

/// A row's maximum, and the sum of e^(x - maximum).
struct Exponentials {
  explicit Exponentials(const Operands& given) : is_rough(given.outputs[0].bytes() < 4) {
    const Values both = folds(max_and_sum(is_rough), {given.inputs[0]});
    top = both[0];
    sum = both[1];
  }

  bool is_rough;
  Value top, sum;
};

FuseShape one_float_input() {
  return {.outputs = {{.like = 0}, saved_output, saved_output},
          .arrange = [](std::span<TensorSpec> inputs, Axes& /*axes*/) {
            check_is_float(inputs[0], "the input");
            if (inputs[0].shape.empty()) inputs[0] = {inputs[0].type, {1}};
          }};
}

void arrange_loss(std::span<TensorSpec> inputs, Axes& axes) {
  check_is_float(inputs[0], "the tensor of logits");
  if (!inputs[1].type.is_integer())
    invalid("the targets are {}: give each class as an integer", inputs[1].type);
  const Extents& shape = inputs[0].shape;
  const int rank = static_cast<int>(shape.size());
  if (axes.size() != 1) invalid("it takes one axis of classes, and was given {}", axes.size());
  if (rank == 1 && axes[0] == 1) axes[0] = 0;
  if (axes[0] < -rank || axes[0] >= rank)
    invalid("axis {} is out of range for a tensor of rank {}", axes[0], rank);
  Axes others;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != axes[0] && axis - rank != axes[0]) others.push_back(axis);
  }
  place_along(inputs[1], shape, others, "the tensor of targets");
  if (inputs.size() < 3) return;
  check_is_float(inputs[2], "the weight");
  place_along(inputs[2], shape, axes, "the weight");
}

/// The sum of the first input over that of the second.
const Operation& ratio_of_sums() {
  return kept([] {
    const auto sum_of = [](int i) { return fuse_read(ops::sum(), 2, [i](const Values& x) { return x[i]; }); };
    return fuse_write(together({sum_of(0), sum_of(1)}), {},
                      [](const Values& sums, const Values& /*extras*/) { return Values{sums[0] / sums[1]}; });
  });
}

/// With no reduction, the loss is followed by the folds that its derivative needs.
Values cross_entropy(const Operands& given, LossReduction reduction) {
  const Value &x = given.inputs[0], target = cast(i64, given.inputs[1]), &smoothing = given.scalars[1];
  const Value is_ignored = target == given.scalars[0];
  const Value classes = cast(i64, given.row_length);
  require(is_ignored || (target >= 0 && target < classes), "a target is {}: use 0 to {}, or ignore_index",
          {target, classes - 1});
  require(smoothing >= 0 && smoothing <= 1, "label_smoothing is outside 0 to 1");

  const bool has_weight = given.inputs.size() > 2;
  const Value is_target = given.index == cast(given.index.type(), target);
  const auto picked = [&](const Value& y) { return fold(ops::sum(), select(is_target, y, 0)); };
  const Value weight = has_weight ? picked(given.inputs[2]) : constant(x.type(), 1);
  const Value all_weights = has_weight ? fold(ops::sum(), given.inputs[2]) : given.count;
  const Value all_gaps = folds(shortfall(has_weight), has_weight ? Values{x, given.inputs[2]} : Values{x})[0];

  const Exponentials row(given);
  const Value log_sum = log(row.sum);
  const Value plain = weight * (row.top - picked(x) + log_sum);
  const Value uniform = fma(all_weights, log_sum, all_gaps) / given.count;
  const Value loss =
      select(is_ignored, 0, select(smoothing == 0, plain, (1 - smoothing) * plain + smoothing * uniform));
  if (reduction == LossReduction::None)
    return joined({loss, row.top, row.sum}, has_weight ? Values{weight, all_weights} : Values{});
  return {reduction == LossReduction::Sum
              ? across_rows(ops::sum(), {loss})
              : across_rows(ratio_of_sums(), {loss, select(is_ignored, 0, weight)})};
}

}  // namespace

const Operation& ops::softmax() {
  return kept([] {
    return fuse("softmax", one_float_input(), [](const Operands& given) {
      const Exponentials row(given);
      return Values{exponential(given.inputs[0] - row.top, row.is_rough) * (1 / row.sum), row.top, row.sum};
    });
  });
}

const Operation& ops::log_softmax() {
  return kept([] {
    return fuse("log_softmax", one_float_input(), [](const Operands& given) {
      const Exponentials row(given);
      return Values{given.inputs[0] - row.top - log(row.sum), row.top, row.sum};
    });
  });
}

Operation ops::cross_entropy(bool weight, LossReduction reduction) {
  static Lru<std::pair<bool, LossReduction>, Operation> made(8);
  return made.get({weight, reduction}, [&] {
    FuseShape shape{weight ? 3U : 2U, {{}}, {{i64, -100}, {f64, 0}}, {1}, {1, 2}, arrange_loss};
    if (reduction == LossReduction::None) {
      shape.outputs[0].like = 1;
      shape.outputs.insert(shape.outputs.end(), weight ? 4 : 2, saved_output);
    }
    return fuse("cross_entropy", shape,
                [=](const Operands& given) { return cubefold::cross_entropy(given, reduction); });
  });
}

}  // namespace cubefold
