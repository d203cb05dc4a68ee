#include "array.h"

#include <cubefold/runtime/huge_pages.h>

#include <algorithm>
#include <functional>
#include <numeric>

namespace cubefold::python::aten {
namespace {

template <class T>
T ask(const Function<Handle, T*>& question, Handle tensor) {
  T answer{};
  question(tensor, &answer);
  return answer;
}

std::int64_t product(const Extents& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

}  // namespace

Array::Array(Handle handle) {
  Owner owner(handle);
  const Stable& torch = stable();
  if (!ask(torch.is_defined, handle)) return;
  tensor_ = std::move(owner);
  place_ = {ask(torch.device_type, handle), ask(torch.device_index, handle)};
  const std::optional<Type> type = type_of(ask(torch.dtype, handle));
  if (!type) return;
  const std::int64_t rank = ask(torch.rank, handle);
  const std::int64_t *sizes = ask(torch.sizes, handle), *strides = ask(torch.strides, handle);
  spec_ = {*type, {sizes, sizes + rank}, {strides, strides + rank}};
  is_usable_ = reinterpret_cast<std::uintptr_t>(ask(torch.data, handle)) % type->bytes() == 0;
}

Array::Array(Place place, TensorSpec spec) : place_(place), spec_(std::move(spec)), is_usable_(true) {
  check_spec(spec_);
  if (spec_.strides.empty()) spec_.strides = strides_of(spec_);
  Handle made = nullptr;
  stable().empty(rank(), shape().data(), strides().data(), dtype_of(type()), place.type, place.index, &made);
  tensor_ = Owner(made);
  if (place.is_cpu()) prefer_huge_pages(ask(stable().mutable_data, made), size() * type().bytes());
}

Handle Array::share() const {
  if (tensor_ != nullptr) return ask(stable().share, tensor_.get());
  Handle none = nullptr;
  stable().undefined(&none);
  return none;
}

std::int64_t Array::size() const { return product(shape()); }

Tensor Array::for_reading() const {
  return {static_cast<const char*>(ask(stable().data, tensor_.get())) + offset_ * type().bytes(), spec_};
}

Tensor Array::for_writing() const {
  return {static_cast<char*>(ask(stable().mutable_data, tensor_.get())) + offset_ * type().bytes(), spec_};
}

Array Array::viewed(const Extents& shape) const {
  if (size() == 0 || product(shape) != size() || std::ranges::min(shape) < 1)
    invalid("a tensor of {} cannot be viewed as {}", shape_text(spec_.shape), shape_text(shape));
  Array view = *this;
  view.spec_ = {type(), shape, Extents(shape.size())};
  // From the innermost axis out, the new axes are cut from a run of evenly spaced elements.
  std::int64_t run = 1, stride = 1;
  for (std::size_t from = rank(), to = shape.size(); to-- > 0;) {
    while (run % shape[to] != 0) {
      if (spec_.shape[--from] == 1) continue;
      if (run == 1) stride = strides()[from];
      if (strides()[from] != stride * run) return {};
      run *= spec_.shape[from];
    }
    view.spec_.strides[to] = stride;
    stride *= shape[to];
    run /= shape[to];
  }
  return view;
}

Array Array::narrowed(int axis, std::int64_t begin, std::int64_t extent) const {
  if (axis >= rank() || begin < 0 || extent < 0 || begin + extent > shape()[axis])
    invalid("a tensor of {} has no {} positions from {} on axis {}", shape_text(shape()), extent, begin,
            axis);
  Array view = *this;
  view.spec_.shape[axis] = extent;
  view.offset_ += begin * strides()[axis];
  return view;
}

Array Array::as(Type type) const {
  Array view = *this;
  view.spec_.type = type;
  return view;
}

void Array::copy_from(const Array& source) const {
  stable().copy(make_view().get(), source.make_view().get(), 0);
}

void Array::fill(double value) const { stable().fill(make_view().get(), value); }

Extents Array::read() const {
  const Array on_host({stable().cpu, -1}, {i64, shape()});
  on_host.copy_from(*this);
  const auto* first = static_cast<const std::int64_t*>(on_host.for_reading().data);
  return {first, first + size()};
}

Array::Owner Array::make_view() const {
  Handle view = nullptr;
  stable().view(tensor_.get(), rank(), shape().data(), strides().data(), offset_, &view);
  return Owner(view);
}

}  // namespace cubefold::python::aten
