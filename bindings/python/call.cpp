#include "call.h"

#include <cubefold/ir/fail.h>
#include <cubefold/reduce/problem/shapes.h>

#include "gil.h"
#include "interrupt.h"
#include "lent_memory.h"

#include <algorithm>
#include <bit>

namespace cubefold::python {
namespace {

int parse_axis(nb::handle axis) {
  const Py_ssize_t number = PyNumber_AsSsize_t(axis.ptr(), nullptr);
  if (number == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  if (!std::in_range<int>(number)) invalid("axis {} is out of range", nb::repr(axis).c_str());
  return static_cast<int>(number);
}

Options options_of(const Call& call) {
  Options options;
  if (nb::isinstance<nb::tuple>(call.axis) || nb::isinstance<nb::list>(call.axis)) {
    options.axes.emplace();
    for (const nb::handle axis : call.axis) options.axes->push_back(parse_axis(axis));
  } else if (!call.axis.is_none()) {
    options.axes = Axes{parse_axis(call.axis)};
  }
  if (!call.dtype.is_none()) options.output_type = parse_dtype(call.dtype);
  options.convert_elements = options.output_type.has_value();
  if (!call.index_dtype.is_none()) options.index_type = parse_dtype(call.index_dtype);
  if (!call.strategy.is_none()) options.strategy = nb::str(call.strategy).c_str();
  options.batch_invariant = call.batch_invariant;
  options.first_index = call.first_index;
  options.segments = call.segments;
  options.scan = call.scan;
  options.keys = call.keys;
  options.gather = call.gather;
  options.weights = call.weights;
  options.fill = call.fill;
  if (call.into_output && call.out.is_none()) invalid("{}: accumulate needs an out to fold into", call.name);
  options.into_output = call.into_output;
  options.allow_atomics = call.allow_atomics;
  options.scalars.assign(call.scalars.begin(), call.scalars.end());
  return options;
}

/// The views of a call's inputs, then of the outputs that it gave.
class Operands {
 public:
  explicit Operands(const Call& call) : inputs_(call.inputs.size()), count_(inputs_) {
    const bool has_several = nb::isinstance<nb::tuple>(call.out);
    if (!call.out.is_none()) count_ += has_several ? nb::len(call.out) : 1;
    if (inputs_ == 0 || count_ > max_operands)
      invalid("{}: give it from 1 to {} arrays", call.name, max_operands);
    if (count_ > 1) several_.resize(count_);
    views_ = count_ > 1 ? several_.data() : &only_;
    for (std::size_t i = 0; i < inputs_; ++i) open(i, call.inputs[i], call.access);
    for (std::size_t i = inputs_; i < count_; ++i)
      open(i, has_several ? PyTuple_GetItem(call.out.ptr(), i - inputs_) : call.out, Access::Write);
  }
  Operands(const Operands&) = delete;
  Operands& operator=(const Operands&) = delete;

  const View& lead() const { return views_[0]; }
  std::span<const View> all() const { return {views_, count_}; }
  std::span<const View> inputs() const { return all().first(inputs_); }
  std::span<const View> outputs() const { return all().subspan(inputs_); }

 private:
  void open(std::size_t i, nb::handle array, Access access) {
    View& view = views_[i];
    view.open(array, access);
    if (i == 0) return;
    if (view.place() != lead().place()) {
      invalid("one array is on {} and another on {}: move them to one device",
              dlpack::device_name(lead().place()), dlpack::device_name(view.place()));
    }
    if (view.place().kind != dlpack::cpu && !view.library().adapter.is(lead().library().adapter))
      invalid(
          "the arrays are of two libraries, each with its own stream: convert them to one with from_dlpack");
  }

  std::size_t inputs_;
  std::size_t count_;
  View only_;  // so that the usual call allocates nothing
  std::vector<View> several_;
  View* views_;
};

/// A call with its arguments parsed.
struct Parsed {
  explicit Parsed(const Call& call) : call(call), options(options_of(call)), operands(call) {
    if (!call.elements.is_none()) elements = parse_dtype(call.elements);
  }

  /// Everything but the addresses.
  void describe(CallKey& key) const {
    const auto& [k, smallest, with_indices, correction, reproducible, inputs, groups, reduction, saves,
                 backward] = call.parameters;
    key.add(k.has_value(), k.value_or(0), smallest, with_indices, reproducible, correction.has_value(),
            std::bit_cast<std::int64_t>(correction.value_or(0)), call.keepdims, call.step,
            operands.lead().place(), static_cast<int>(call.inputs.size()));
    key.add(inputs, groups.has_value(), groups.value_or(0), reduction, saves, backward, call.include_initial);
    key.add_type(elements);
    key.add_all(call.name);
    key.add_options(options);
    for (const View& view : operands.all()) view.describe(key);
  }

  Operation operation() const {
    Operation whole = find_operation(call.name, call.parameters);
    if (call.step == Step::Whole) return whole;
    if (call.step == Step::ToStates) return to_states(whole);
    if (!elements) invalid("{}: states need the dtype of the elements that they were made from", call.name);
    return (call.step == Step::MergeStates ? merge_states : finish_states)(whole, {*elements});
  }

  const Call& call;
  Options options;
  std::optional<Type> elements;
  Operands operands;
};

std::vector<TensorSpec> specs_of(std::span<const View> views) {
  std::vector<TensorSpec> specs;
  for (const View& view : views) specs.push_back(view.spec());
  return specs;
}

/// The shape of a result, without the reduced axes that the library keeps.
Extents without_reduced(const Extents& shape, const Request& request) {
  const int rank = static_cast<int>(shape.size()) - (request.operation.gives_states() ? 1 : 0);
  const std::optional<Axes>& axes = request.options.axes;
  Extents kept;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const auto is_it = [&](int named) { return named == axis || named == axis - rank; };
    if (axis == rank || (axes && std::ranges::none_of(*axes, is_it))) kept.push_back(shape[axis]);
  }
  return kept;
}

bool is_brief(const Parsed& parsed) {
  constexpr std::int64_t most_elements = 4096;
  const Operands& operands = parsed.operands;
  // Several inputs may broadcast, segments overlap, and a few keys have a size, to any amount of work.
  return operands.lead().place().kind == dlpack::cpu && operands.inputs().size() == 1 && !parsed.call.keys &&
         element_count(operands.lead().spec().shape) <= most_elements;
}

/// Whether a result of that type must have it, in a library that narrows types as it likes.
bool is_binding(Type type, const Parsed& parsed) {
  const Type elements = parsed.elements.value_or(parsed.operands.lead().spec().type);
  return type == elements || type == parsed.options.output_type || type == parsed.options.index_type;
}

Reduction reduction_of(Device& device, const Request& request) {
  const WithoutGil others_run;
  return {device, request};
}

/// For outputs that have their final shapes, and may lie in the order of an input. Gives the specs of the
/// arrays, which are row-major if the library can make no others.
std::vector<TensorSpec> add_full_size_makers(Prepared& prepared, const Parsed& parsed,
                                             std::vector<TensorSpec> specs) {
  const View& lead = parsed.operands.lead();
  const auto add_makers = [&] {
    for (const TensorSpec& spec : specs)
      prepared.makers.emplace_back(lead.library(), prepared.device, lead.place(), spec,
                                   is_binding(spec.type, parsed));
  };
  add_makers();
  if (std::ranges::all_of(prepared.makers, &ArrayMaker::follows_strides)) return specs;

  for (TensorSpec& spec : specs) spec.strides.clear();
  prepared.makers.clear();
  add_makers();
  return specs;
}

/// As in NumPy's cumulative_sum, a 0-d array is scanned as one element, and only one axis goes without
/// saying.
void settle_scanned_axis(Request& request) {
  std::size_t rank = 0;
  for (const TensorSpec& input : request.inputs) rank = std::max(rank, input.shape.size());
  if (rank > 1 && !request.options.axes)
    invalid("{}: the array has {} axes, so give the axis to scan", request.operation.name(), rank);
  if (rank > 0) return;
  request.inputs[0] = {request.inputs[0].type, {1}};
  for (TensorSpec& output : request.outputs) {
    if (output.shape.empty()) output = {output.type, {1}};
  }
}

Prepared prepare_with_initial(Device& device, const Parsed& parsed, Request request) {
  std::vector<TensorSpec> outputs = std::exchange(request.outputs, {});
  Prepared prepared{device, reduction_of(device, request), {}, is_brief(parsed)};
  if (outputs.empty())
    outputs =
        add_full_size_makers(prepared, parsed, {with_initial(request, prepared.reduction.outputs()[0])});
  const InitialAndRest parts = split_off_initial(request, outputs);
  prepared.reduction = reduction_of(device, parts.rest);
  prepared.initial = Initial{reduction_of(device, parts.initial), parts.rest_offset};
  return prepared;
}

Prepared prepare(const Parsed& parsed) {
  const View& lead = parsed.operands.lead();
  Request request{parsed.operation(), specs_of(parsed.operands.inputs()), parsed.options,
                  specs_of(parsed.operands.outputs())};
  const Traits& traits = request.operation.traits();
  if (request.operation.is_fused()) {
    request.options.convert_elements = false;
  } else if (std::ranges::count(traits.results, Result::Value) == 0 && request.options.output_type) {
    request.options.index_type = std::exchange(request.options.output_type, std::nullopt);
  }
  Device& device = lead.library().device(lead.place());
  if (request.options.scan) settle_scanned_axis(request);
  if (parsed.call.include_initial) return prepare_with_initial(device, parsed, std::move(request));
  Prepared prepared{device, reduction_of(device, request), {}, is_brief(parsed)};
  if (!request.outputs.empty()) return prepared;
  if (request.operation.is_fused() || request.options.scan) {
    request.outputs = add_full_size_makers(prepared, parsed, prepared.reduction.outputs());
    if (request.outputs != prepared.reduction.outputs()) prepared.reduction = reduction_of(device, request);
    return prepared;
  }

  const bool has_entries =
      parsed.call.segments || parsed.call.keys || (traits.k && !request.operation.gives_states());
  if (traits.k && !request.options.axes) request.options.axes = Axes{-1};
  for (TensorSpec spec : prepared.reduction.outputs()) {
    if (!parsed.call.keepdims && !has_entries) spec.shape = without_reduced(spec.shape, request);
    prepared.makers.emplace_back(lead.library(), prepared.device, lead.place(), spec,
                                 request.operation.gives_states() || is_binding(spec.type, parsed));
  }
  return prepared;
}

std::optional<Stream> stream_of(const View& view) { return view.library().current_stream(view.place()); }

/// Of the axis that a prepared call's segments cut.
std::int64_t segmented_extent(const Parsed& parsed) {
  const std::span<const View> inputs = parsed.operands.inputs();
  if (parsed.call.gather) return inputs.last(parsed.call.segments->inputs() + 1)[0].spec().shape[0];
  const Extents shape = broadcast_shape(specs_of(inputs.first(parsed.operation().reduced_inputs())));
  return ReducedAxes(shape, parsed.options.axes.value_or(Axes{0}), true).count;
}

void validate(const Parsed& parsed, Device& device) {
  const std::span<const View> inputs = parsed.operands.inputs();
  const Stream stream = stream_of(inputs[0]).value_or(Stream{});
  std::vector<Tensor> bounds;
  for (const View& view : inputs.last(parsed.call.segments->inputs()))
    bounds.push_back({view.data(), view.spec()});
  const std::int64_t extent = segmented_extent(parsed);
  const WithoutGil others_run;
  if (!bounds.empty()) validate_segments(device, extent, bounds, stream);
}

}  // namespace

nb::object run(const Call& call) {
  static auto& known = *new Memo<Prepared>;
  return waiting_at_shutdown([&] {
    const Parsed parsed(call);
    const auto prepared =
        known.find([&](CallKey& key) { parsed.describe(key); }, [&] { return prepare(parsed); });
    if (call.validate) validate(parsed, prepared->device);
    const nb::object made = run(*prepared, parsed.operands.all(), call.inputs.size(), call.scalars);
    for (const View& output : parsed.operands.outputs()) output.write_back();
    return prepared->makers.empty() ? nb::borrow(call.out) : made;
  });
}

void synchronize(nb::handle array) {
  waiting_at_shutdown([&] {
    if (Library::of(array).is_numpy) return;  // whatever its dtype, nothing is queued
    View view;
    view.open(array, Access::Unchecked);
    Device& device = view.library().device(view.place());
    const Stream stream = stream_of(view).value_or(Stream{});
    const WithoutGil others_run;
    device.synchronize(stream);
  });
}

Prepared prepare(const Call& call) {
  return waiting_at_shutdown([&] { return prepare(Parsed(call)); });
}

nb::object run(Prepared& prepared, std::span<const View> operands, std::size_t inputs,
               std::span<const double> scalars) {
  const std::vector<ArrayMaker>& makers = prepared.makers;
  const std::optional<Stream> stream = stream_of(operands[0]);
  std::array<void*, max_operands> data;
  std::size_t count = 0;
  for (const View& view : operands) data[count++] = view.data();
  nb::object first;
  std::vector<nb::object> further;
  if (!makers.empty()) first = makers[0].start(data[count++]);
  for (std::size_t i = 1; i < makers.size(); ++i) further.push_back(makers[i].start(data[count++]));
  handling_interrupts([&] {
    std::optional<WithoutGil> others_run;
    std::optional<ForkGuard> forks_wait;
    if (!prepared.is_brief || !prepared.has_run) {
      others_run.emplace();
      forks_wait.emplace();
    }
    const std::span addresses(data.data(), count);
    const Stream queue = stream.value_or(Stream{});
    if (prepared.initial) {
      prepared.initial->run_after(prepared.reduction, addresses[0], addresses[1], queue);
    } else {
      prepared.reduction.run(addresses.first(inputs), addresses.subspan(inputs), queue, {}, scalars);
    }
    if (!stream) prepared.device.synchronize();
  });
  prepared.has_run = true;

  if (makers.empty()) return nb::none();
  first = makers[0].finish(std::move(first), operands[0].array());
  if (further.empty()) return first;
  nb::list all;
  all.append(first);
  for (std::size_t i = 0; i < further.size(); ++i)
    all.append(makers[i + 1].finish(further[i], operands[0].array()));
  return nb::tuple(all);
}

}  // namespace cubefold::python
