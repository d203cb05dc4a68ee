#include "arrays.h"

#include <cubefold/ir/fail.h>
#include <cubefold/runtime/huge_pages.h>

#include "numpy.h"
#include "result.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

namespace cubefold::python {
namespace {

void check(int status) {
  if (status != 0) throw nb::python_error();
}

const numpy::Array& numpy_fields(nb::handle array) {
  return *reinterpret_cast<const numpy::Array*>(array.ptr());
}

[[noreturn]] void refuse_copy() { invalid("out exports a copy of itself, so it would never be written"); }

}  // namespace

void View::open(nb::handle array, Access access) {
  array_ = array;
  library_ = &Library::of(array);
  const std::optional<TorchScreen>& torch = library_->torch;
  if (torch && access == Access::Write && torch->may_hide_something(array)) library_->ask("check_out", array);
  if (access == Access::Write && !library_->is_numpy) library_->ask("before_writing", array);
  open_as_it_is(array, access);
  if (access == Access::Unchecked) return;

  if (lacks_memory()) {
    unsupported("the {} has no memory of its own: pass a plain tensor, such as a DTensor's to_local()",
                nb::type_name(array.type()).c_str());
  }
  if (!is_aligned() ||
      (torch && tensor_.type.code == dlpack::complex && array.attr("is_conj")().is(Py_True))) {
    copy_ = library_->ask("aligned", array);
    open_as_it_is(copy_, access);
  }
}

void View::write_back() const {
  if (copy_.is_valid()) array_[nb::ellipsis()] = copy_;
}

bool View::is_aligned() const {
  const unsigned bytes = std::max(1, tensor_.type.bits / 8);
  if (library_->is_numpy) {
    // NumPy aligns a complex number as it does one part, and our strides count whole elements.
    const auto is_whole = [&](std::int64_t stride) { return stride % bytes == 0; };
    return numpy_fields(array_).is_aligned() &&
           (tensor_.type.code != dlpack::complex ||
            std::ranges::all_of(std::span(tensor_.strides, tensor_.rank), is_whole));
  }
  return (reinterpret_cast<std::uintptr_t>(data()) & (bytes - 1)) == 0;
}

void View::open_as_it_is(nb::handle array, Access access) {
  if (library_->is_numpy) return open_numpy(array, access);
  try {
    library_->exchange != nullptr ? open_exchange(array, access) : open_capsule(array, access);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_BufferError) && !error.matches(PyExc_RuntimeError)) throw;
    library_->ask("refuse", array, access == Access::Write, error.value());
  }
}

void View::open_numpy(nb::handle array, Access access) {
  const numpy::Array& fields = numpy_fields(array);
  if (fields.dtype->byte_order == '>')
    unsupported("the array is big-endian: convert it with x.astype(x.dtype.newbyteorder())");
  const std::optional<Type> built_in = fields.dtype->element();
  const Type type = built_in ? *built_in : parse_dtype(&fields.dtype->head);
  if (access == Access::Write && !fields.is_writable()) invalid("out is read-only");
  tensor_ = {fields.data,  {dlpack::cpu, 0}, fields.rank, dlpack::data_type_of(type),
             fields.shape, fields.strides};
}

void View::open_exchange(nb::handle array, Access access) {
  const dlpack::Exchange& exchange = *library_->exchange;
  // The quick way gives no flags. PyTorch sets none.
  if (exchange.view_object != nullptr && (access != Access::Write || library_->torch))
    return check(exchange.view_object(array.ptr(), &tensor_));
  dlpack::ManagedTensor* managed = nullptr;
  check(exchange.from_object(array.ptr(), &managed));
  exported_ = nb::capsule(managed, [](void* owned) noexcept {
    auto* tensor = static_cast<dlpack::ManagedTensor*>(owned);
    if (tensor->deleter != nullptr) tensor->deleter(tensor);
  });
  take(*managed, access);
}

void View::open_capsule(nb::handle array, Access access) {
  const bool for_writing = access == Access::Write;
  take(library_->ask("export", array, for_writing), access);
  if (library_->is_known) return;

  // Only now is it clear whether the array is on a GPU, where its producer has to be told our stream.
  if (place().kind != dlpack::cpu) {
    const int default_stream = place().kind == dlpack::cuda ? 1 : 0;  // as DLPack numbers them
    take(library_->ask("export", array, for_writing, nb::arg("stream") = default_stream), access);
  }
  if (!for_writing) return;
  // Not every producer flags a copy, but two copies that are alive at once differ in their addresses.
  View again = *this;
  again.take(library_->ask("export", array, for_writing), access);
  if (again.data() != data() && element_count(spec().shape) > 0) refuse_copy();
}

// The capsule is left unconsumed, so it frees its tensor itself.
void View::take(nb::object capsule, Access access) {
  exported_ = std::move(capsule);
  const auto held = [&](const char* name) {
    return PyCapsule_IsValid(exported_.ptr(), name) != 0 ? PyCapsule_GetPointer(exported_.ptr(), name)
                                                         : nullptr;
  };
  if (const void* managed = held(dlpack::ManagedTensor::capsule_name)) {
    take(*static_cast<const dlpack::ManagedTensor*>(managed), access);
  } else if (const void* older = held(dlpack::UnversionedTensor::capsule_name)) {
    tensor_ = static_cast<const dlpack::UnversionedTensor*>(older)->tensor;
  } else {
    unsupported("the array's __dlpack__ gave no DLPack capsule");
  }
}

void View::take(const dlpack::ManagedTensor& managed, Access access) {
  if (managed.major != dlpack::major_version)
    unsupported("the array is exported in DLPack {}, and cubefold reads versions 0 and 1", managed.major);
  if (access == Access::Write && (managed.flags & dlpack::read_only) != 0) invalid("out is read-only");
  if (access == Access::Write && (managed.flags & dlpack::copied) != 0) refuse_copy();
  tensor_ = managed.tensor;
}

TensorSpec View::spec() const {
  TensorSpec spec{dlpack::type_of(tensor_.type), {tensor_.shape, tensor_.shape + tensor_.rank}};
  const std::int64_t size = spec.type.bytes();
  for (int axis = 0; tensor_.strides != nullptr && axis < tensor_.rank; ++axis) {
    // Through bytes and back, because CuPy divides a negative stride as if it were unsigned.
    const auto bytes = static_cast<std::int64_t>(static_cast<std::uint64_t>(tensor_.strides[axis]) *
                                                 (library_->is_numpy ? 1 : size));
    spec.strides.push_back(bytes / size);
  }
  return spec;
}

void View::describe(CallKey& key) const {
  key.add(library_, tensor_.type, tensor_.strides != nullptr);
  key.add_all(std::span(tensor_.shape, tensor_.rank));
  if (tensor_.strides != nullptr) key.add_all(std::span(tensor_.strides, tensor_.rank));
}

void* data_of(nb::handle array) {
  View view;
  view.open(array, Access::Unchecked);
  return view.data();
}

ArrayMaker::ArrayMaker(const Library& library, Device& device, dlpack::Place place, TensorSpec spec,
                       bool is_type_binding)
    : library_(library),
      device_(device),
      place_(place),
      spec_(std::move(spec)),
      is_type_binding_(is_type_binding),
      allocate_(library.ask("allocator", nb::tuple(nb::cast(spec_.shape)), to_string(spec_.type),
                            gpu_of(place), nb::tuple(nb::cast(spec_.strides)))) {}

nb::object ArrayMaker::start(void*& data) const {
  if (allocate_.is_none()) return library_.exchange != nullptr ? from_exchange(data) : from_device(data);
  nb::object array = allocate_();
  data = library_.is_numpy ? numpy_fields(array).data : data_of(array);
  if (place_.kind == dlpack::cpu) prefer_huge_pages(data, element_count(spec_.shape) * spec_.type.bytes());
  return array;
}

nb::object ArrayMaker::finish(nb::object started, nb::handle input) const {
  if (!allocate_.is_none() || library_.exchange != nullptr) return started;
  if (is_type_binding_) library_.ask("check_type", to_string(spec_.type));
  return library_.ask("adopt", started, input);
}

nb::object ArrayMaker::from_exchange(void*& data) const {
  dlpack::Tensor prototype{nullptr, place_, static_cast<std::int32_t>(spec_.shape.size()),
                           dlpack::data_type_of(spec_.type), spec_.shape.data()};
  dlpack::ManagedTensor* made = nullptr;
  std::string problem;
  const auto keep = [](void* kept, const char* /*kind*/, const char* message) {
    *static_cast<std::string*>(kept) = message;
  };
  if (library_.exchange->allocate(&prototype, &made, &problem, keep) != 0)
    fail(ErrorCode::OutOfMemory, "the array's library could not allocate a result: {}", problem);
  data = made->tensor.first();
  void* array = nullptr;
  check(library_.exchange->to_object(made, &array));
  return nb::steal(static_cast<PyObject*>(array));
}

nb::object ArrayMaker::from_device(void*& data) const {
  ExportedResult result(device_, place_, spec_);
  data = result.data();
  return nb::cast(std::move(result));
}

}  // namespace cubefold::python
