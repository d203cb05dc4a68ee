#include "library.h"

#include "lent_memory.h"
#include "threads.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <map>
#include <tuple>

namespace cubefold::python {
namespace {

/// Never released, since that would happen after the interpreter has gone.
nb::handle helper(const char* name) {
  return nb::object(nb::module_::import_("cubefold._libraries").attr(name)).release();
}

const dlpack::Exchange* exchange_of(nb::handle type) {
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  constexpr const char* name = "dlpack_exchange_api";
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return nullptr;
  const auto* table = static_cast<const dlpack::Exchange*>(PyCapsule_GetPointer(capsule.ptr(), name));
  while (table != nullptr && table->major != dlpack::major_version) table = table->older;
  return table;
}

auto& known = *new std::map<PyObject*, Library>;  // of so few types, quicker than hashing

}  // namespace

const Library* Library::if_known(nb::handle type) {
  const auto found = known.find(type.ptr());
  return found != known.end() ? &found->second : nullptr;
}

const Library& Library::of(nb::handle array) {
  const nb::handle type = array.type();
  if (const Library* found = if_known(type)) return *found;
  const nb::object adapter = helper("library_of")(array);
  const auto says = [&](const char* fact) { return nb::cast<bool>(adapter.attr(fact)); };
  Library library{adapter,          exchange_of(type),    says("is_numpy"),
                  says("is_known"), says("lends_memory"), says("is_tracer"),
                  std::nullopt};
  if (says("is_torch")) library.torch.emplace(type, adapter);
  return known.emplace(type.inc_ref().ptr(), library).first->second;
}

Device& Library::device(dlpack::Place place) const {
  const std::string name = dlpack::device_name(place);
  std::optional<ThreadPool> pool;
  if (place.kind == dlpack::cpu) pool = nb::cast<decltype(pool)>(ask("thread_pool"));
  if (!pool && !lends_memory) {
    const WithoutGil others_run;
    return open_device(name);
  }
  static auto& devices = *new std::map<std::tuple<PyObject*, std::string, decltype(pool)>, Device*>;
  const std::tuple key{adapter.ptr(), name, pool};
  if (const auto found = devices.find(key); found != devices.end()) return *found->second;

  Host host = pool ? host_with_threads(*pool) : Host{};
  if (lends_memory) borrow_memory(host, *this, place);
  Device* opened = nullptr;
  {
    const WithoutGil others_run;
    opened = &open_device(name, host);
  }
  return *devices.emplace(key, opened).first->second;  // another thread may have come first
}

std::optional<Stream> Library::current_stream(dlpack::Place place) const {
  Stream stream;
  if (place.kind == dlpack::cpu) return stream;
  if (exchange != nullptr) {
    if (exchange->current_stream(place.kind, place.ordinal, &stream.handle) != 0) throw nb::python_error();
    return stream;
  }
  const nb::object handle = ask("current_stream", place.ordinal);
  if (handle.is_none()) return {};
  return Stream{reinterpret_cast<void*>(nb::cast<std::uintptr_t>(handle))};
}

Type parse_dtype(nb::handle dtype) {
  static PyObject* parse = nullptr;  // an initialiser that lets go of the GIL could deadlock
  if (parse == nullptr) parse = helper("type_name").ptr();
  return parse_type(nb::str(nb::handle(parse)(dtype)).c_str());
}

}  // namespace cubefold::python
