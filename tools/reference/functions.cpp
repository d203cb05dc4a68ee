#include "reference/functions.h"

#include <cubefold/ir/fail.h>

#include "reference/formulas.h"
#include "reference/threads.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cubefold::reference {
namespace {

using Offsets = std::vector<std::int64_t>;
using Numbers = std::vector<double>;

/// The error that is allowed, over a result's magnitude. A result of 16 bits may use a rougher exponential.
double tolerance(Type type) { return type == f64 ? 1e-12 : (type == f32 ? 2e-5 : 1e-4); }
/// The same for a weight's gradient. It is tighter, or a row that was left out would go unseen among many.
double column_tolerance(Type type) { return type == f64 ? 1e-13 : 3e-6; }

Offsets evenly_spaced(std::int64_t count, std::int64_t wanted) {
  Offsets picked(std::min(count, std::max<std::int64_t>(wanted, 2)));
  for (std::int64_t i = 1; i < std::ssize(picked); ++i)
    picked[i] = static_cast<std::int64_t>(Integer{i} * (count - 1) / (std::ssize(picked) - 1));
  return picked;
}

Axes other_axes(std::size_t rank, const Axes& axes) {
  Axes others(rank);
  std::iota(others.begin(), others.end(), 0);
  std::erase_if(others, [&](int axis) { return std::ranges::count(axes, axis) > 0; });
  return others;
}

/// The shape of x, with groups or blocks as an axis of their own, and which axes make a row.
class Grid {
 public:
  explicit Grid(const FunctionCall& call)
      : row(call.axes),
        weighted(call.axes),
        given_(call.inputs[0].spec.shape),
        given_axes_(call.axes),
        shape_(given_) {
    if (call.parameters.groups || call.block) {
      const int axis = call.axes[0];
      split_ = axis;
      shape_[axis] = call.block ? *call.block : given_[axis] / *call.parameters.groups;
      shape_.insert(shape_.begin() + axis, given_[axis] / shape_[axis]);
      row = call.block ? Axes{axis + 1} : other_axes(shape_.size(), {0, 1});
      weighted = {axis, axis + 1};
    }
    rows = other_axes(shape_.size(), row);
  }

  // Each gives the strides, over the grid, of a tensor of that kind.
  Extents like_x(const TensorSpec& spec) const { return split(strides_of(spec)); }
  Extents like_weight(const TensorSpec& spec) const {
    return split(spread(strides_of(spec), given_axes_, given_.size()));
  }
  /// It has an element for each row, in row-major order.
  Extents like_loss() const {
    Extents extents;
    for (const int axis : rows) extents.push_back(shape_[axis]);
    return spread(strides_of({u8, extents}), rows, shape_.size());
  }

  /// Of every position along those axes, in row-major order.
  Offsets offsets(const Extents& strides, const Axes& axes) const {
    Offsets all{0};
    for (const int axis : axes) {
      Offsets longer;
      for (const std::int64_t offset : all) {
        for (std::int64_t i = 0; i < shape_[axis]; ++i) longer.push_back(offset + i * strides[axis]);
      }
      all = std::move(longer);
    }
    return all;
  }

  Axes row;       ///< The axes that a row runs along.
  Axes rows;      ///< All the others.
  Axes weighted;  ///< Those that a weight runs along.

 private:
  static Extents spread(const Extents& strides, const Axes& axes, std::size_t rank) {
    Extents all(rank, 0);
    for (std::size_t i = 0; i < axes.size(); ++i) all[axes[i]] = strides[i];
    return all;
  }

  Extents split(Extents strides) const {
    if (split_) strides.insert(strides.begin() + *split_, strides[*split_] * shape_[*split_ + 1]);
    return strides;
  }

  Extents given_;
  Axes given_axes_;
  Extents shape_;
  std::optional<int> split_;
};

/// A tensor as lines that run along some axes of the grid: its rows, or its columns.
struct Lines {
  Lines(const Grid& grid, const Extents& strides, const Axes& along)
      : starts(grid.offsets(strides, other_axes(strides.size(), along))),
        steps(grid.offsets(strides, along)) {}

  Numbers of(const Tensor& tensor, std::int64_t line) const {
    Numbers values(steps.size());
    read(tensor, {std::span(starts).subspan(line, 1), steps}, values.data());
    return values;
  }

  Offsets starts, steps;
};

class Sampler {
 public:
  Sampler(const FunctionCall& call, std::int64_t elements)
      : call_(call), has_(call.parameters.inputs), grid_(call), elements_(elements) {
    for (std::size_t i = 0; i < call.inputs.size(); ++i)
      inputs_.emplace_back(grid_, input_strides(i), grid_.row);
    for (std::size_t i = 0; i < call.outputs.size(); ++i)
      outputs_.emplace_back(grid_, output_strides(i), grid_.row);
  }

  std::vector<ExpectedElement> sample() && {
    for (const std::int64_t row : pick(inputs_[0])) {
      if (call_.name == "quantize") {
        add_quantized(row);
      } else if (call_.name.ends_with("_norm")) {
        add_norm(row);
      } else {
        add(0, row, exponentials(row));
      }
    }
    if (call_.parameters.backward && weights() > 0) add_columns();
    return std::move(expected_);
  }

 private:
  bool is_loss() const { return call_.name == "cross_entropy"; }
  /// How many of a weight and a bias follow x. A residual comes next, and then the gradients.
  std::size_t weights() const { return (has_.weight ? 1 : 0) + (has_.bias ? 1 : 0); }
  std::size_t first_gradient() const { return 1 + weights() + (has_.residual ? 1 : 0); }

  Extents input_strides(std::size_t i) const {
    if (i > 0 && is_loss()) return grid_.like_loss();
    const TensorSpec& spec = call_.inputs[i].spec;
    return i > 0 && i <= weights() ? grid_.like_weight(spec) : grid_.like_x(spec);
  }

  Extents output_strides(std::size_t i) const {
    const bool is_backward = call_.parameters.backward;
    if ((is_loss() && !is_backward) || (call_.name == "quantize" && i == 1)) return grid_.like_loss();
    const TensorSpec& spec = call_.outputs[i];
    return is_backward && i > 0 && i <= weights() ? grid_.like_weight(spec) : grid_.like_x(spec);
  }

  Offsets pick(const Lines& lines) const {
    return evenly_spaced(std::ssize(lines.starts), elements_ / std::ssize(lines.steps));
  }

  Numbers input(std::size_t i, std::int64_t row) const { return inputs_[i].of(call_.inputs[i], row); }

  void add(std::size_t output, std::int64_t row, const Estimates& estimates) {
    const Type type = call_.outputs[output].type;
    const Lines& lines = outputs_[output];
    for (std::size_t i = 0; i < estimates.size(); ++i) {
      const auto [value, magnitude] = estimates[i];
      expected_.push_back(
          {output, lines.starts[row] + lines.steps[i], within(type, value, tolerance(type) * magnitude)});
    }
  }

  Estimates exponentials(std::int64_t row) const {
    const Numbers x = input(0, row);
    const bool is_backward = call_.parameters.backward;
    if (call_.name == "softmax") return is_backward ? softmax_backward(x, input(1, row)) : softmax(x);
    if (!is_loss()) return is_backward ? log_softmax_backward(x, input(1, row)) : log_softmax(x);
    const auto target = static_cast<std::size_t>(input(1, row)[0]);
    return is_backward ? cross_entropy_backward(x, target, input(2, row)[0])
                       : Estimates{cross_entropy(x, target)};
  }

  void add_quantized(std::int64_t row) {
    const Type type = call_.outputs[0].type;
    const double largest = decode(type, highest_bits(type) - (type.format().has_infinity ? 1 : 0));
    const Numbers x = input(0, row);
    const double peak = std::max(std::ranges::max(x), -std::ranges::min(x));
    const double scale = peak == 0 ? 1 : peak / largest;
    add(1, row, {{scale, scale}});
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double value = x[i] / scale, error = tolerance(f32) * std::abs(value);
      expected_.push_back(
          {0, outputs_[0].starts[row] + outputs_[0].steps[i],
           between(type, std::max(value - error, -largest), std::min(value + error, largest))});
    }
  }

  /// What a norm normalises: x, or its sum with the residual as that is stored.
  Numbers norm_input(const Lines& x, const Lines& residual, std::int64_t line) const {
    Numbers values = x.of(call_.inputs[0], line);
    if (!has_.residual) return values;
    const Tensor& tensor = call_.inputs[1 + weights()];
    const Numbers added = residual.of(tensor, line);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = decode(tensor.spec.type, encode(tensor.spec.type, values[i] + added[i]));
    return values;
  }
  Numbers norm_row(std::int64_t row) const {
    return norm_input(inputs_[0], inputs_[first_gradient() - 1], row);
  }

  Moments moments_of(Row x) const {
    const bool is_centred = call_.name != "rms_norm";
    return {x, is_centred, is_centred ? 1e-5 : 1e-6};
  }

  void add_norm(std::int64_t row) {
    const Numbers x = norm_row(row);
    const Numbers weight = has_.weight ? input(1, row) : Numbers(x.size(), 1);
    if (!call_.parameters.backward) {
      add(0, row, norm(x, moments_of(x), weight, has_.bias ? input(weights(), row) : Numbers(x.size(), 0)));
      if (!has_.residual) return;
      Estimates sums;
      for (const double sum : x) sums.push_back({sum, 0});
      return add(1, row, sums);
    }
    Estimates dx = norm_backward(x, moments_of(x), weight, input(first_gradient(), row));
    if (has_.residual) {
      const Numbers direct = input(first_gradient() + 1, row);
      for (std::size_t i = 0; i < dx.size(); ++i)
        dx[i] = {dx[i].value + direct[i], dx[i].magnitude + std::abs(direct[i])};
      add(1 + weights(), row, dx);
    }
    add(0, row, dx);
  }

  /// A column is all the elements that share one element of the weight.
  void add_columns() {
    const Extents& shape = call_.inputs[0].spec.shape;
    std::vector<Moments> moments(inputs_[0].starts.size());
    const std::int64_t grain = 1 + (1 << 16) / std::ssize(inputs_[0].steps);
    Threads(element_count(shape))
        .for_ranges(std::ssize(moments), grain, [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t row = begin; row < end; ++row) moments[row] = moments_of(norm_row(row));
        });

    const Axes along = other_axes(grid_.like_loss().size(), grid_.weighted);
    const auto columns = [&](std::size_t i) { return Lines(grid_, input_strides(i), along); };
    const Lines x = columns(0), residual = columns(first_gradient() - 1),
                gradient = columns(first_gradient());
    const Lines row_numbers(grid_, grid_.like_loss(), along);
    for (std::size_t output = 1; output <= weights(); ++output) {
      const Type type = call_.outputs[output].type;
      const Offsets places = grid_.offsets(output_strides(output), grid_.weighted);
      for (const std::int64_t column : pick(x)) {
        const Numbers values = norm_input(x, residual, column);
        const Numbers gradients = gradient.of(call_.inputs[first_gradient()], column);
        Estimate sum;
        for (std::size_t i = 0; i < values.size(); ++i) {
          const Moments& row = moments[row_numbers.starts[column] + row_numbers.steps[i]];
          const Estimate factor = output == 1 && has_.weight ? row.normalised(values[i]) : Estimate{1, 1};
          sum.value += gradients[i] * factor.value;
          sum.magnitude += std::abs(gradients[i]) * factor.magnitude;
        }
        expected_.push_back(
            {output, places[column], within(type, sum.value, column_tolerance(type) * sum.magnitude)});
      }
    }
  }

  const FunctionCall& call_;
  ops::NormInputs has_;
  Grid grid_;
  std::int64_t elements_;
  std::vector<Lines> inputs_, outputs_;  // as rows
  std::vector<ExpectedElement> expected_;
};

}  // namespace

std::vector<ExpectedElement> expected_sample(const FunctionCall& call, std::int64_t elements) {
  const Extents& shape = call.inputs[0].spec.shape;
  if (element_count(shape) == 0) return {};
  if (call.block && shape[call.axes[0]] % *call.block != 0)
    unsupported("the reference takes only blocks that divide the axis");
  return Sampler(call, elements).sample();
}

}  // namespace cubefold::reference
