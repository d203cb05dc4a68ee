#include <cubefold/ir/fail.h>
#include <cubefold/reduce/problem/shapes.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace cubefold {

Extents broadcast_shape(std::span<const TensorSpec> inputs) {
  Extents shape;
  for (const TensorSpec& input : inputs) {
    if (input.shape.size() > shape.size()) shape.insert(shape.begin(), input.shape.size() - shape.size(), 1);
    auto common = shape.rbegin();
    for (auto extent = input.shape.rbegin(); extent != input.shape.rend(); ++extent, ++common) {
      if (*common == 1) *common = *extent;
    }
  }
  check_spec({i8, shape});
  return shape;
}

Extents broadcast_strides(const TensorSpec& spec, const Extents& shape, std::size_t input) {
  const Extents own = strides_of(spec);
  Extents strides(shape.size(), 0);
  for (std::size_t back = 1; back <= own.size(); ++back) {
    const std::int64_t extent = spec.shape[own.size() - back];
    if (back > shape.size() || (extent != 1 && extent != shape[shape.size() - back])) {
      invalid("input {} of shape {} does not broadcast to {}", input, shape_text(spec.shape),
              shape_text(shape));
    }
    if (extent != 1) strides[shape.size() - back] = own[own.size() - back];
  }
  return strides;
}

TensorSpec laid_out_like(Type type, const Extents& shape, const Extents& strides) {
  std::vector<std::size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  const auto is_broadcast = [&](std::size_t axis) { return strides[axis] == 0 && shape[axis] > 1; };
  if (std::ranges::any_of(order, is_broadcast) || element_count(shape) == 0) return {type, shape};
  std::erase_if(order, [&](std::size_t axis) { return shape[axis] == 1; });
  const auto step = [&](std::size_t axis) { return std::abs(strides[axis]); };
  if (std::ranges::is_sorted(order, {}, step)) return {type, shape};
  std::ranges::stable_sort(order, {}, step);
  TensorSpec spec{type, shape, Extents(shape.size(), 1)};
  for (std::int64_t stride = 1; const std::size_t axis : order)
    spec.strides[axis] = std::exchange(stride, stride * shape[axis]);
  return spec;
}

ReducedAxes::ReducedAxes(const Extents& shape, const std::optional<Axes>& axes, bool takes_one)
    : is_reduced(shape.size(), !axes && !takes_one) {
  const int rank = static_cast<int>(shape.size());
  if (takes_one && rank == 0) invalid("it takes one axis, and a 0-d tensor has none");
  if (takes_one && axes && axes->size() != 1)
    invalid("it takes one axis, and was given {} axes", axes->size());
  for (const int axis : axes.value_or(takes_one ? Axes{-1} : Axes{})) {
    if (axis < -rank || axis >= rank) invalid("axis {} is out of range for a tensor of rank {}", axis, rank);
    const int counted = axis < 0 ? axis + rank : axis;
    if (is_reduced[counted]) invalid("axis {} is named twice, for a tensor of rank {}", axis, rank);
    is_reduced[counted] = true;
  }
  for (int axis = 0; axis < rank; ++axis) {
    if (is_reduced[axis]) {
      count *= shape[axis];
    } else {
      kept.push_back(shape[axis]);
    }
  }
}

std::optional<Type> output_type(const Request& request, std::size_t i, std::optional<Type> in_options) {
  if (request.outputs.empty()) {
    if (in_options) check_spec({*in_options, {}});
    return in_options;
  }
  const Type type = request.outputs[i].type;
  if (in_options && *in_options != type)
    invalid("output {} is {}, and the options ask for {}", i, type, *in_options);
  return type;
}

void check_index_type(Type type, std::int64_t count, bool is_from_states) {
  if (!type.is_integer() || type.bytes() < 4) invalid("indices are i32, i64, u32 or u64, not {}", type);
  if (is_from_states && type.bytes() < 8)
    invalid("states may hold indices that do not fit {}: use i64", type);
  if (count > 0 && static_cast<std::uint64_t>(count - 1) > highest_bits(type)) {
    invalid("indices of {} elements do not fit {}: use i64", count, type);
  }
}

void check_count(const Signature& signature, const Options& options, std::int64_t count) {
  if (const std::int64_t most = signature.traits().max_count; count > most) {
    unsupported("it reduces at most {} elements for each output, not {}", most, count);
  }
  if (count > 0 || options.segments || options.keys || options.initial ||
      signature.when_empty() == Empty::Finished)
    return;
  if (signature.when_empty() == Empty::Refused)
    invalid("a reduced axis is empty, and no elements have no result");
  if (!options.identity_if_empty) {
    invalid(
        "a reduced axis is empty, and no elements have no result: give an initial value, or in C and C++ ask "
        "for identity_if_empty");
  }
}

}  // namespace cubefold
