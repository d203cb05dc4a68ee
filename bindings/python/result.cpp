#include "result.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <algorithm>

namespace cubefold::python {
namespace {

Extents row_major_strides(const Extents& shape) {
  Extents strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * std::max<std::int64_t>(1, shape[axis]);
  return strides;
}

}  // namespace

ExportedResult::ExportedResult(Device& device, dlpack::Place place, const TensorSpec& spec)
    : contents_(std::make_shared<Contents>(
          Contents{Memory(device, std::max<std::int64_t>(1, element_count(spec.shape) * spec.type.bytes())),
                   spec.shape, row_major_strides(spec.shape)})),
      tensor_{data(),
              place,
              static_cast<std::int32_t>(spec.shape.size()),
              dlpack::data_type_of(spec.type),
              contents_->shape.data(),
              contents_->strides.data()} {}

template <class Managed>
nb::object ExportedResult::capsule(Managed managed) const {
  struct Share {
    Managed managed;
    std::shared_ptr<const Contents> contents;
  };
  auto* share = new Share{managed, contents_};
  share->managed.tensor = tensor_;
  share->managed.manager = share;
  share->managed.deleter = [](Managed* self) { delete static_cast<Share*>(self->manager); };
  const auto free_unless_taken = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, Managed::capsule_name) == 0) return;  // its consumer renamed it
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::capsule_name));
    unused->deleter(unused);
  };
  return nb::steal(PyCapsule_New(&share->managed, Managed::capsule_name, free_unless_taken));
}

void ExportedResult::define(nb::module_& module) {
  using Pair = std::pair<int, int>;
  const auto place_of = [](const ExportedResult& result) {
    return Pair{result.tensor_.place.kind, result.tensor_.place.ordinal};
  };
  // The call waited for the result, so it is ready on any stream.
  const auto exported = [=](const ExportedResult& result, nb::handle /*stream*/, std::optional<Pair> version,
                            std::optional<Pair> place, std::optional<bool> copy) {
    if (copy.value_or(false) || (place && *place != place_of(result)))
      throw nb::buffer_error("a result of cubefold's is exported in place, and never as a copy");
    if (!version || version->first < 1) return result.capsule(dlpack::UnversionedTensor{});
    return result.capsule(dlpack::ManagedTensor{.major = dlpack::major_version});
  };
  const auto none = [](const char* name) { return nb::arg(name) = nb::none(); };
  nb::class_<ExportedResult>(module, "Result", "A result that any library's from_dlpack takes.")
      .def("__dlpack_device__", place_of)
      .def("__dlpack__", exported, none("stream"), none("max_version"), none("dl_device"), none("copy"));
}

}  // namespace cubefold::python
