#include "call.h"

#include <cubefold/ir/reused.h>

#include "python_error.h"

#include <algorithm>
#include <numeric>

namespace cubefold::python::aten {
namespace {

/// Fills the start of `room`, whose specs keep their memory from one call to the next.
std::span<const Tensor> tensors_of(Call::Arrays arrays, const void* (Array::*open)() const,
                                   std::vector<Tensor>& room) {
  if (room.size() < arrays.size()) room.resize(arrays.size());
  std::size_t count = 0;
  for (const Array& array : arrays) {
    if (!array) continue;
    room[count].data = (array.*open)();
    room[count++].spec = array.spec();
  }
  return {room.data(), count};
}

std::vector<TensorSpec> specs_of(std::span<const Tensor> tensors) {
  std::vector<TensorSpec> specs(tensors.size());
  std::ranges::transform(tensors, specs.begin(), &Tensor::spec);
  return specs;
}

}  // namespace

bool Call::yields_to_atomics_if(bool is_theirs_better) const {
  // A call that yields is about to take the GIL anyway.
  return yields_if(is_theirs_better) && in_python([] {
           return nanobind::module_::import_("torch").attr("_C").attr("_get_deterministic_algorithms")().is(
               Py_False);
         });
}

Array Call::converted(const Array& x, Type type) const {
  if (x.type() == type || device_ == nullptr) return x;
  Array copy = empty(type, x.shape());
  copy.copy_from(x);
  return copy;
}

Array Call::reshaped(const Array& x, const Extents& shape) const {
  if (!x) return x;
  if (Array view = x.viewed(shape)) return view;
  const Array copy = empty(x.type(), x.shape());
  copy.copy_from(x);
  return copy.viewed(shape);
}

void Call::run(const Operation& operation, Arrays inputs, Arrays outputs, Options options) const {
  if (device_ == nullptr) return;
  options.strategy = settings_.strategy;
  options.batch_invariant = settings_.batch_invariant;
  const Reused<std::array<std::vector<Tensor>, 2>> room;
  const std::span to = tensors_of(outputs, &Array::for_writing, (*room)[0]);
  const std::span from = tensors_of(inputs, &Array::for_reading, (*room)[1]);
  if (is_on_cpu()) return reduce(*device_, operation, from, to, options);
  try {
    reduce(*device_, operation, from, to, options, Stream{current_stream(place_.index)});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Invalid) throw;
    // This throws again if the request itself is at fault.
    const Reduction is_sound(*device_, {operation, specs_of(from), options, specs_of(to)});
    throw DeferredError(error);
  }
}

int axis_of(const Array& x, std::int64_t dim) {
  if (dim < -x.rank() || dim >= x.rank()) invalid("dim {} is out of range", dim);
  return static_cast<int>(dim < 0 ? dim + x.rank() : dim);
}

Axes Dims::of(const Array& x) const {
  Axes axes;
  if (!list || list->empty()) {
    axes.resize(x.rank());
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
  }
  for (const std::int64_t dim : *list) {
    const int axis = axis_of(x, dim);
    if (std::ranges::count(axes, axis) > 0) invalid("dim {} is repeated", dim);
    axes.push_back(axis);
  }
  return axes;
}

}  // namespace cubefold::python::aten
