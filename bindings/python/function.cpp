#include "function.h"

#include "description.h"
#include "errors.h"

#include <structmember.h>

#include <algorithm>
#include <bit>

namespace cubefold::python {
namespace {

/// Two instances of one of its subclasses describe the same call if their attributes do.
PyTypeObject* plain_base = nullptr;

/// The arguments of one call, in the form of Python's vectorcall.
class Arguments {
 public:
  Arguments(PyObject* const* values, std::size_t positional, PyObject* names)
      : values_(values, positional + (names != nullptr ? PyTuple_Size(names) : 0)),
        positional_(positional),
        names_(names) {}

  /// Appends all but what the arrays hold, and collects those arrays. With `kept`, it also collects the
  /// objects that the key holds by address.
  void describe(CallKey& key, nb::list* kept = nullptr) {
    array_count_ = 0;
    is_described_ = true;
    key.add(static_cast<int>(positional_));
    if (names_ != nullptr) describe(names_, key, kept);
    for (PyObject* value : values_) describe(value, key, kept);
  }

  /// After describe() with `kept`: whether the key says all that there is to say about the arguments.
  bool is_described() const { return is_described_; }
  std::span<PyObject* const> values() const { return values_; }
  /// Each distinct one once.
  std::span<PyObject* const> arrays() const { return {arrays_.data(), array_count_}; }

  nb::object pass_to(nb::handle function) const {
    nb::list positional;
    nb::dict keywords;
    for (PyObject* value : values_.first(positional_)) positional.append(nb::handle(value));
    for (std::size_t i = positional_; i < values_.size(); ++i)
      keywords[nb::handle(PyTuple_GetItem(names_, i - positional_))] = nb::handle(values_[i]);
    return waiting_at_shutdown([&] { return function(*positional, **keywords); });
  }

 private:
  void describe(PyObject* value, CallKey& key, nb::list* kept, int depth = 0) {
    const nb::handle type = nb::handle(value).type();
    key.add(type.ptr());
    if (value == Py_None || PyBool_Check(value)) {
      key.add(value == Py_True);
    } else if (std::int64_t number = 0; PyLong_CheckExact(value) && nb::try_cast(nb::handle(value), number)) {
      key.add(true, number);
    } else if (PyFloat_CheckExact(value)) {
      key.add(std::bit_cast<std::int64_t>(PyFloat_AsDouble(value)));
    } else if (Library::if_known(type) != nullptr && array_count_ < arrays_.size()) {
      const std::size_t position = std::ranges::find(arrays(), value) - arrays().begin();
      if (position == array_count_) arrays_[array_count_++] = value;
      key.add(static_cast<std::uint8_t>(position));
    } else if (PyTuple_Check(value) || PyList_CheckExact(value)) {
      if (kept != nullptr) kept->append(type);
      describe_items(value, key, kept, depth);
    } else if (depth == 0 && plain_base != nullptr && PyObject_TypeCheck(value, plain_base) != 0) {
      if (kept != nullptr) kept->append(type);
      describe_attributes(value, key, kept);
    } else {
      // Such as a name or a dtype. What has no hash, or is a number of another kind, may change its value.
      if (kept != nullptr) kept->append(nb::handle(value));
      if (kept != nullptr && (PyNumber_Check(value) != 0 || type.attr("__hash__").is_none()))
        is_described_ = false;
      key.add(false, value);
    }
  }

  void describe_attributes(PyObject* object, CallKey& key, nb::list* kept) {
    const auto attributes = nb::steal<nb::dict>(PyObject_GenericGetDict(object, nullptr));
    if (!attributes.is_valid()) throw nb::python_error();
    key.add(attributes.size());
    for (const auto& [name, value] : attributes) {
      describe(name.ptr(), key, kept, 1);
      if (!is_immutable(value.ptr())) is_described_ = false;
      describe(value.ptr(), key, kept, PyTuple_Check(value.ptr()) ? 0 : 1);
    }
  }

  static bool is_immutable(PyObject* value, int depth = 0) {
    if (!PyTuple_Check(value))
      return value == Py_None || PyLong_Check(value) || PyFloat_CheckExact(value) || PyUnicode_Check(value);
    bool all_are = depth == 0;
    for (Py_ssize_t i = 0; all_are && i < PyTuple_Size(value); ++i)
      all_are = is_immutable(PyTuple_GetItem(value, i), 1);
    return all_are;
  }

  void describe_items(PyObject* items, CallKey& key, nb::list* kept, int depth) {
    const bool is_list = PyList_CheckExact(items);
    const Py_ssize_t count = is_list ? PyList_Size(items) : PyTuple_Size(items);
    if (depth > 0 || std::cmp_greater(count, max_rank)) is_described_ = false;  // it is data
    key.add(count, is_described_);
    for (Py_ssize_t i = 0; is_described_ && i < count; ++i)
      describe(is_list ? PyList_GetItem(items, i) : PyTuple_GetItem(items, i), key, kept, depth + 1);
  }

  std::span<PyObject* const> values_;
  std::size_t positional_;
  PyObject* names_;
  std::array<PyObject*, max_operands> arrays_;
  std::size_t array_count_ = 0;
  bool is_described_ = false;
};

/// What serves all the calls whose arguments differ only in what their arrays hold.
struct Shortcut {
  nb::object operator()(const Arguments& given) const {
    std::array<nb::handle, max_operands> arrays;
    for (std::size_t i = 0; i < inputs.size(); ++i) arrays[i] = given.arrays()[inputs[i]];
    return description->dispatch({arrays.data(), inputs.size()}, out ? given.values()[*out] : Py_None);
  }

  std::shared_ptr<const Description> description;
  std::vector<std::size_t> inputs;  ///< Their positions among the arrays.
  std::optional<std::size_t> out;   ///< Its position among the arguments.
  nb::list kept;
};

/// None unless the arrays among the arguments are just the inputs and the outputs. An input may have been
/// made from a list, and an array may have served as a number.
std::optional<Shortcut> find_shortcut(const Arguments& given, std::span<const nb::handle> inputs,
                                      nb::handle out) {
  const std::span arrays = given.arrays();
  if (!given.is_described() || inputs.size() > max_operands) return {};
  Shortcut shortcut;
  for (const nb::handle input : inputs) {
    shortcut.inputs.push_back(std::ranges::find(arrays, input.ptr()) - arrays.begin());
    if (shortcut.inputs.back() == arrays.size()) return {};
  }
  std::vector<nb::handle> used(inputs.begin(), inputs.end());
  if (!out.is_none()) {
    shortcut.out = std::ranges::find(given.values(), out.ptr()) - given.values().begin();
    for (const nb::handle output : nb::isinstance<nb::tuple>(out) ? nb::borrow(out) : nb::make_tuple(out)) {
      if (std::ranges::count(arrays, output.ptr()) == 0) return {};
      used.push_back(output);
    }
  }
  const auto is_used = [&](PyObject* array) { return std::ranges::count(used, array, &nb::handle::ptr) > 0; };
  return std::ranges::all_of(arrays, is_used) ? std::optional(shortcut) : std::nullopt;
}

class Function {
 public:
  explicit Function(nb::handle describe) : describe_(nb::borrow(describe)) {}

  nb::object operator()(Arguments& given) {
    if (const auto shortcut = shortcuts_.find([&](CallKey& key) { given.describe(key); }))
      return (*shortcut)(given);

    const nb::object bound = given.pass_to(describe_);
    const auto description = std::make_shared<const Description>(bound[0]);
    std::vector<nb::handle> inputs;
    for (const nb::handle input : nb::object(bound[1])) inputs.push_back(input);
    const nb::object out = bound[2];
    nb::object result = description->dispatch(inputs, out);

    // Only now are all the arrays of known types.
    CallKey unused;
    nb::list kept;
    given.describe(unused, &kept);
    if (std::optional<Shortcut> shortcut = find_shortcut(given, inputs, out)) {
      shortcut->description = description;
      shortcut->kept = kept;
      shortcuts_.find([&](CallKey& key) { given.describe(key); }, [&] { return *shortcut; });
    }
    return result;
  }

 private:
  nb::object describe_;
  Memo<Shortcut> shortcuts_;
};

// nanobind's classes are called through a tuple and a dict, which takes a fifth of a small sum's time.
struct Object {
  PyObject head;
  vectorcallfunc call;
  PyObject* attributes;
  PyObject* weak_references;
  Function* function;  ///< Lasts as long as the process.
};

PyObject* call(PyObject* self, PyObject* const* values, std::size_t count, PyObject* names) {
  try {
    Arguments given(values, PyVectorcall_NARGS(count), names);
    return waiting_at_shutdown([&] { return (*reinterpret_cast<Object*>(self)->function)(given); })
        .release()
        .ptr();
  } catch (const std::exception&) {
    raise_in_python();
    return nullptr;
  }
}

PyObject* create(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  PyObject* describe = nullptr;
  if (PyArg_UnpackTuple(arguments, "Function", 1, 1, &describe) == 0) return nullptr;
  PyObject* self = PyType_GenericNew(type, arguments, keywords);
  if (self == nullptr) return nullptr;
  reinterpret_cast<Object*>(self)->call = call;
  reinterpret_cast<Object*>(self)->function = new Function(describe);
  return self;
}

nb::object function_type(nb::handle base) {
  static std::array<PyMemberDef, 4> members{
      {{"__vectorcalloffset__", T_PYSSIZET, offsetof(Object, call), READONLY, nullptr},
       {"__weaklistoffset__", T_PYSSIZET, offsetof(Object, weak_references), READONLY, nullptr},
       {"__dictoffset__", T_PYSSIZET, offsetof(Object, attributes), READONLY, nullptr}}};
  static std::array<PyGetSetDef, 2> properties{
      {{"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr}}};
  std::array<PyType_Slot, 4> slots{{{Py_tp_new, reinterpret_cast<void*>(create)},
                                    {Py_tp_members, members.data()},
                                    {Py_tp_getset, properties.data()}}};
  PyType_Spec spec{"cubefold.Function", sizeof(Object), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
                   slots.data()};
  nb::object type = nb::steal(PyType_FromSpecWithBases(&spec, base.ptr()));
  if (!type.is_valid()) throw nb::python_error();
  return type;
}

}  // namespace

void define_function(nb::module_& module) {
  module.def("function_type", function_type);
  module.def("compare_by_attributes", [](const nb::type_object& base) {
    plain_base = reinterpret_cast<PyTypeObject*>(base.inc_ref().ptr());
  });
}

}  // namespace cubefold::python
