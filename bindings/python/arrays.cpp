#include "arrays.h"

#include <cubefold/ir/fail.h>

#include "gil.h"
#include "numpy.h"
#include "threads.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <map>

namespace cubefold::python {
namespace {

/// Never released, since that would happen after the interpreter has gone.
nb::handle helper(const char* name) {
  return nb::object(nb::module_::import_("cubefold._libraries").attr(name)).release();
}

void check(int status) {
  if (status != 0) throw nb::python_error();
}

const dlpack::Exchange* exchange_of(nb::handle type) {
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  constexpr const char* name = "dlpack_exchange_api";
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return nullptr;
  const auto* table = static_cast<const dlpack::Exchange*>(PyCapsule_GetPointer(capsule.ptr(), name));
  while (table != nullptr && table->major != dlpack::major_version) table = table->older;
  return table;
}

/// A PyTorch tensor may be more than its memory shows, and the exchange table does not say so.
bool may_hide_something(nb::handle tensor, const Library& library) {
  static PyObject* const requires_grad = PyUnicode_InternFromString("requires_grad");
  return nb::getattr(tensor, requires_grad).is(Py_True) || library.is_negated(tensor).is(Py_True);
}

}  // namespace

const Library& Library::of(nb::handle array) {
  static auto& known = *new std::map<PyObject*, Library>;  // of so few types, quicker than hashing
  const nb::handle type = array.type();
  if (const auto found = known.find(type.ptr()); found != known.end()) return found->second;
  const nb::object adapter = helper("library_of")(array);
  const Library library{
      adapter, exchange_of(type), nb::cast<bool>(adapter.attr("is_numpy")),
      nb::cast<bool>(adapter.attr("has_hidden_state")) ? nb::object(type.attr("is_neg")) : nb::object()};
  return known.emplace(type.inc_ref().ptr(), library).first->second;
}

Device& Library::device(dlpack::Place place) const {
  const nb::object pool = place.kind == dlpack::cpu ? adapter.attr("thread_pool")() : nb::none();
  if (pool.is_none()) {
    const WithoutGil others_run;
    return open_device(dlpack::device_name(place));
  }
  static auto& devices = *new std::map<ThreadPool, Device*>;
  const auto key = nb::cast<ThreadPool>(pool);
  Device*& device = devices[key];
  if (device == nullptr) device = &open_device("cpu", host_with_threads(key));
  return *device;
}

std::optional<Stream> Library::current_stream(dlpack::Place place) const {
  Stream stream;
  if (exchange != nullptr) {
    check(exchange->current_stream(place.kind, place.ordinal, &stream.handle));
    return stream;
  }
  const nb::object handle = adapter.attr("current_stream")(place.ordinal);
  if (handle.is_none()) return {};
  return Stream{reinterpret_cast<void*>(nb::cast<std::uintptr_t>(handle))};
}

Type parse_dtype(nb::handle dtype) {
  static PyObject* parse = nullptr;  // an initialiser that lets go of the GIL could deadlock
  if (parse == nullptr) parse = helper("type_name").ptr();
  return parse_type(nb::str(nb::handle(parse)(dtype)).c_str());
}

void View::open(nb::handle array, const Library& library, Access access) {
  library_ = &library;
  if (library.is_numpy) return open_numpy(array, access);
  if (access == Access::Write ||
      (access == Access::Read && library.is_negated.is_valid() && may_hide_something(array, library)))
    library.adapter.attr("check")(array, access == Access::Write);
  if (library.exchange == nullptr || library.exchange->view_object == nullptr)
    return open_capsule(array, access);
  check(library.exchange->view_object(array.ptr(), &tensor_));
}

void View::open_numpy(nb::handle array, Access access) {
  const auto& fields = *reinterpret_cast<const numpy::Array*>(array.ptr());
  const std::optional<Type> type = fields.dtype->element();
  if (!type)
    unsupported("the dtype {} is none of {}", nb::str(nb::handle(&fields.dtype->head)).c_str(),
                fmt::join(element_types, " "));
  if (fields.dtype->byte_order == '>')
    unsupported("the array is big-endian: convert it with x.astype(x.dtype.newbyteorder())");
  if (access == Access::Write && !fields.is_writable()) invalid("out is read-only");
  tensor_ = {fields.data,  {dlpack::cpu, 0}, fields.rank, dlpack::data_type_of(*type),
             fields.shape, fields.strides};
}

void View::open_capsule(nb::handle array, Access access) {
  const nb::object capsule = library_->adapter.attr("export")(array);
  if (access == Access::Write) {
    nb::ndarray<> writable;
    if (!nb::try_cast(capsule, writable, false)) invalid("out is read-only");
    imported_ = nb::ndarray<nb::ro>(writable);
  } else if (!nb::try_cast(capsule, imported_.emplace(), false)) {
    unsupported("the array's __dlpack__ gave no tensor of DLPack 0 or 1");
  }
  tensor_ = {const_cast<void*>(imported_->data()),
             {imported_->device_type(), imported_->device_id()},
             static_cast<std::int32_t>(imported_->ndim()),
             std::bit_cast<dlpack::DataType>(imported_->dtype()),
             imported_->shape_ptr(),
             imported_->stride_ptr()};
}

TensorSpec View::spec() const {
  TensorSpec spec{dlpack::type_of(tensor_.type), {tensor_.shape, tensor_.shape + tensor_.rank}};
  const std::int64_t size = spec.type.bytes();
  for (int axis = 0; tensor_.strides != nullptr && axis < tensor_.rank; ++axis) {
    // Through bytes and back, because CuPy divides a negative stride as if it were unsigned.
    const auto bytes = static_cast<std::int64_t>(static_cast<std::uint64_t>(tensor_.strides[axis]) *
                                                 (library_->is_numpy ? 1 : size));
    if (bytes % size != 0 && spec.shape[axis] > 1)
      unsupported("axis {} has a stride of {} bytes, which is no whole number of {}: copy the array", axis,
                  bytes, spec.type);
    spec.strides.push_back(bytes / size);
  }
  return spec;
}

void View::describe(Key& key) const {
  key.add(library_, tensor_.type, tensor_.strides != nullptr);
  key.add_all(std::span(tensor_.shape, tensor_.rank));
  if (tensor_.strides != nullptr) key.add_all(std::span(tensor_.strides, tensor_.rank));
}

ArrayMaker::ArrayMaker(const Library& library, Device& device, dlpack::Place place, TensorSpec spec)
    : library_(library),
      device_(device),
      place_(place),
      spec_(std::move(spec)),
      allocate_(library.adapter.attr("allocator")(
          nb::tuple(nb::cast(spec_.shape)), to_string(spec_.type),
          place.kind == dlpack::cpu ? nb::none() : nb::cast(place.ordinal))) {}

nb::object ArrayMaker::start(void*& data) const {
  if (allocate_.is_none()) return library_.exchange != nullptr ? from_exchange(data) : from_device(data);
  nb::object array = allocate_();
  if (library_.is_numpy) {
    data = reinterpret_cast<const numpy::Array*>(array.ptr())->data;
  } else {
    View view;
    view.open(array, Library::of(array), Access::Unchecked);
    data = view.data();
  }
  return array;
}

nb::object ArrayMaker::finish(nb::object started) const {
  return allocate_.is_none() && library_.exchange == nullptr ? library_.adapter.attr("adopt")(started)
                                                             : started;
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
  auto memory = std::make_unique<Memory>(
      device_, std::max<std::int64_t>(1, element_count(spec_.shape) * spec_.type.bytes()));
  data = memory->data();
  const nb::capsule owner(memory.release(), [](void* owned) noexcept { delete static_cast<Memory*>(owned); });
  const std::vector<std::size_t> shape(spec_.shape.begin(), spec_.shape.end());
  return nb::ndarray<nb::array_api>(data, shape.size(), shape.data(), owner, nullptr,
                                    std::bit_cast<nb::dlpack::dtype>(dlpack::data_type_of(spec_.type)),
                                    place_.kind, place_.ordinal)
      .cast(nb::rv_policy::reference);
}

}  // namespace cubefold::python
