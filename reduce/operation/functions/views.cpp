#include <cubefold/ir/fail.h>
#include <cubefold/reduce/operation/functions/views.h>

#include <algorithm>
#include <set>

namespace cubefold {

void check_is_float(const TensorSpec& tensor, std::string_view what) {
  if (!tensor.type.is_float()) invalid("{} is {}: convert it to floats", what, tensor.type);
}

void place_along(TensorSpec& tensor, const Extents& whole, const Axes& axes, std::string_view what) {
  const int rank = static_cast<int>(whole.size());
  std::set<int> places;
  for (const int axis : axes) {
    if (axis < -rank || axis >= rank) invalid("axis {} is out of range for a tensor of rank {}", axis, rank);
    places.insert(axis < 0 ? axis + rank : axis);
  }
  Extents due;
  for (const int place : places) due.push_back(whole[place]);
  if (tensor.shape != due)
    invalid("{} has shape {}, where {} is due", what, shape_text(tensor.shape), shape_text(due));

  const Extents strides = strides_of(tensor);
  tensor = {tensor.type, Extents(rank, 1), Extents(rank, 0)};
  for (std::size_t own = 0; const int place : places) {
    tensor.shape[place] = due[own];
    tensor.strides[place] = strides[own++];
  }
}

void split_axis(TensorSpec& tensor, int axis, std::int64_t parts) {
  tensor.strides = strides_of(tensor);
  if (tensor.shape[axis] == 1) parts = 1;  // it is broadcast
  tensor.shape[axis] /= parts;
  tensor.strides.insert(tensor.strides.begin() + axis, tensor.strides[axis] * tensor.shape[axis]);
  tensor.shape.insert(tensor.shape.begin() + axis, parts);
}

}  // namespace cubefold
