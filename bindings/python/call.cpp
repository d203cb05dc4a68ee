#include "call.h"

#include <cubefold/ir/fail.h>
#include <cubefold/reduce/problem/shapes.h>

#include "gil.h"
#include "interrupt.h"
#include "lent_memory.h"
#include "request.h"

#include <algorithm>
#include <bit>

namespace cubefold::python {
namespace {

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

/// A call with its arrays opened.
struct Opened {
  explicit Opened(const Call& call) : call(call), operands(call) {}

  const Call& call;
  Operands operands;
};

std::vector<TensorSpec> specs_of(std::span<const View> views) {
  std::vector<TensorSpec> specs;
  for (const View& view : views) specs.push_back(view.spec());
  return specs;
}

bool is_brief(const Opened& opened) {
  constexpr std::int64_t most_elements = 4096;
  const Operands& operands = opened.operands;
  // Several inputs may broadcast, segments overlap, and a few keys have a size, to any amount of work.
  return operands.lead().place().kind == dlpack::cpu && operands.inputs().size() == 1 && !opened.call.keys &&
         element_count(operands.lead().spec().shape) <= most_elements;
}

Reduction reduction_of(Device& device, const Request& request) {
  const WithoutGil others_run;
  return {device, request};
}

/// Gives the specs of the arrays, which are row-major if the library can make no others.
std::vector<TensorSpec> add_makers(Prepared& prepared, const Opened& opened, const Request& request) {
  const View& lead = opened.operands.lead();
  std::vector<TensorSpec> specs = result_specs(opened.call, request, prepared.reduction.outputs());
  const auto add_each = [&] {
    for (const TensorSpec& spec : specs)
      prepared.makers.emplace_back(lead.library(), prepared.device, lead.place(), spec,
                                   is_binding(spec.type, opened.call, request));
  };
  add_each();
  if (std::ranges::all_of(prepared.makers, &ArrayMaker::follows_strides)) return specs;

  for (TensorSpec& spec : specs) spec.strides.clear();
  prepared.makers.clear();
  add_each();
  return specs;
}

Prepared prepare_with_initial(Device& device, const Opened& opened, Request request) {
  std::vector<TensorSpec> outputs = std::exchange(request.outputs, {});
  Prepared prepared{device, reduction_of(device, request), {}, is_brief(opened)};
  if (outputs.empty()) outputs = add_makers(prepared, opened, request);
  const InitialAndRest parts = split_off_initial(request, outputs);
  prepared.reduction = reduction_of(device, parts.rest);
  prepared.initial = Initial{reduction_of(device, parts.initial), parts.rest_offset};
  return prepared;
}

Prepared prepare(const Opened& opened) {
  const View& lead = opened.operands.lead();
  Request request =
      request_of(opened.call, specs_of(opened.operands.inputs()), specs_of(opened.operands.outputs()));
  Device& device = lead.library().device(lead.place());
  if (opened.call.include_initial) return prepare_with_initial(device, opened, std::move(request));
  Prepared prepared{device, reduction_of(device, request), {}, is_brief(opened)};
  if (!request.outputs.empty()) return prepared;
  request.outputs = add_makers(prepared, opened, request);
  const auto& strides = &TensorSpec::strides;
  if (!std::ranges::equal(request.outputs, prepared.reduction.outputs(), {}, strides, strides))
    prepared.reduction = reduction_of(device, request);
  return prepared;
}

std::optional<Stream> stream_of(const View& view) { return view.library().current_stream(view.place()); }

/// Of the axis that a prepared call's segments cut.
std::int64_t segmented_extent(const Opened& opened) {
  const std::span<const View> inputs = opened.operands.inputs();
  if (opened.call.gather) return inputs.last(opened.call.segments->inputs() + 1)[0].spec().shape[0];
  const Extents shape = broadcast_shape(specs_of(inputs.first(operation_of(opened.call).reduced_inputs())));
  return ReducedAxes(shape, options_of(opened.call).axes.value_or(Axes{0}), true).count;
}

void validate(const Opened& opened, Device& device) {
  const std::span<const View> inputs = opened.operands.inputs();
  const Stream stream = stream_of(inputs[0]).value_or(Stream{});
  std::vector<Tensor> bounds;
  for (const View& view : inputs.last(opened.call.segments->inputs()))
    bounds.push_back({view.data(), view.spec()});
  const std::int64_t extent = segmented_extent(opened);
  const WithoutGil others_run;
  if (!bounds.empty()) validate_segments(device, extent, bounds, stream);
}

}  // namespace

std::string fingerprint_of(const Call& call) {
  const auto& [k, smallest, with_indices, correction, reproducible, inputs, groups, reduction, saves,
               backward] = call.parameters;
  CallKey key;
  key.add(k.has_value(), k.value_or(0), smallest, with_indices, reproducible, correction.has_value(),
          std::bit_cast<std::int64_t>(correction.value_or(0)), call.keepdims, call.step);
  key.add(inputs, groups.has_value(), groups.value_or(0), reduction, saves, backward, call.include_initial,
          call.counts_groups);
  key.add_type(call.elements.is_none() ? std::nullopt : std::optional(parse_dtype(call.elements)));
  key.add_all(call.name);
  key.add_options(options_of(call));
  return std::string(key.bytes());
}

nb::object run(const Call& call, std::string_view fingerprint) {
  static auto& known = *new Memo<Prepared>;
  return waiting_at_shutdown([&] {
    const Opened opened(call);
    const auto describe = [&](CallKey& key) {
      key.add_all(fingerprint);
      key.add(opened.operands.lead().place(), static_cast<int>(call.inputs.size()));
      for (const View& view : opened.operands.all()) view.describe(key);
    };
    const auto prepared = known.find(describe, [&] { return prepare(opened); });
    if (call.validate) validate(opened, prepared->device);
    const nb::object made = run(*prepared, opened.operands.all(), call.inputs.size(), call.scalars);
    for (const View& output : opened.operands.outputs()) output.write_back();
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
  return waiting_at_shutdown([&] { return prepare(Opened(call)); });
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
