// The C interface to preparing, running and inspecting reductions.
#include <cubefold/c/boundary.h>
#include <cubefold/reduce/inspect.h>

using namespace cubefold;
using namespace cubefold::c;

struct cubefold_reduction {
  Reduction reduction;
  Device& device;
  Request request;
};

namespace {

TensorSpec spec_of(const cubefold_tensor& tensor) {
  if (tensor.rank < 0 || tensor.rank > static_cast<int>(max_rank))
    invalid("a tensor's rank is from 0 to {}, not {}", max_rank, tensor.rank);
  const std::span shape = array(tensor.shape, tensor.rank, "shape");
  TensorSpec spec{type_of(tensor.type), {shape.begin(), shape.end()}};
  if (tensor.strides != nullptr) spec.strides.assign(tensor.strides, tensor.strides + tensor.rank);
  return spec;
}

std::vector<TensorSpec> specs_of(const cubefold_tensor* tensors, std::size_t count, const char* name) {
  std::vector<TensorSpec> specs;
  for (const cubefold_tensor& tensor : array(tensors, count, name)) specs.push_back(spec_of(tensor));
  return specs;
}

std::vector<Tensor> tensors_of(const cubefold_tensor* tensors, std::size_t count, const char* name) {
  std::vector<Tensor> all;
  for (const cubefold_tensor& tensor : array(tensors, count, name))
    all.push_back({tensor.data, spec_of(tensor)});
  return all;
}

std::optional<Segments> segments_of(const cubefold_options& given) {
  if (given.segment_size != 0 && given.segments != CUBEFOLD_SEGMENT_SIZE)
    invalid("segment_size is {}: also set segments to CUBEFOLD_SEGMENT_SIZE", given.segment_size);
  switch (given.segments) {
    case CUBEFOLD_NO_SEGMENTS: return {};
    case CUBEFOLD_SEGMENT_SIZE: return Segments{Segments::Form::Size, given.segment_size};
    case CUBEFOLD_SEGMENT_OFFSETS: return Segments{Segments::Form::Offsets};
    case CUBEFOLD_SEGMENT_BOUNDS: return Segments{Segments::Form::Bounds};
    default: invalid("segments is {}: use CUBEFOLD_NO_SEGMENTS to CUBEFOLD_SEGMENT_BOUNDS", given.segments);
  }
}

std::optional<Scan> scan_of(const cubefold_options& given) {
  const bool reverse = given.scan_reverse != 0;
  if (reverse && given.scan == CUBEFOLD_NO_SCAN)
    invalid("scan_reverse is set: also set scan to CUBEFOLD_SCAN_INCLUSIVE or CUBEFOLD_SCAN_EXCLUSIVE");
  switch (given.scan) {
    case CUBEFOLD_NO_SCAN: return {};
    case CUBEFOLD_SCAN_INCLUSIVE: return Scan{.reverse = reverse};
    case CUBEFOLD_SCAN_EXCLUSIVE: return Scan{.reverse = reverse, .exclusive = true};
    default: invalid("scan is {}: use CUBEFOLD_NO_SCAN to CUBEFOLD_SCAN_EXCLUSIVE", given.scan);
  }
}

std::optional<Keys> keys_of(const cubefold_options& given) {
  if (given.key_size != 0 && given.keys == CUBEFOLD_NO_KEYS)
    invalid("key_size is {}: also set keys to CUBEFOLD_KEYS or CUBEFOLD_GROUPED_KEYS", given.key_size);
  switch (given.keys) {
    case CUBEFOLD_NO_KEYS: return {};
    case CUBEFOLD_KEYS: return Keys{.size = given.key_size};
    case CUBEFOLD_GROUPED_KEYS: return Keys{.size = given.key_size, .are_grouped = true};
    default: invalid("keys is {}: use CUBEFOLD_NO_KEYS to CUBEFOLD_GROUPED_KEYS", given.keys);
  }
}

Options options_of(const cubefold_options* pointer) {
  const cubefold_options given = sized(pointer, "cubefold_options");
  const auto chosen = [](cubefold_type type) {
    return type != CUBEFOLD_DEFAULT_TYPE ? std::optional(type_of(type)) : std::nullopt;
  };
  Options options;
  const std::span axes = array(given.axes, given.axis_count, "axes");
  if (given.axes != nullptr) options.axes.emplace(axes.begin(), axes.end());
  if (given.strategy != nullptr) options.strategy = given.strategy;
  options.accumulation_type = chosen(given.accumulation_type);
  options.output_type = chosen(given.output_type);
  options.index_type = chosen(given.index_type);
  options.identity_if_empty = given.identity_if_empty != 0;
  options.allow_atomics = given.allow_atomics != 0;
  options.batch_invariant = given.batch_invariant != 0;
  options.convert_elements = given.convert_elements != 0;
  const std::span scalars = array(given.scalars, given.scalar_count, "scalars");
  options.scalars.assign(scalars.begin(), scalars.end());
  options.first_index = given.first_index;
  options.segments = segments_of(given);
  options.scan = scan_of(given);
  options.keys = keys_of(given);
  options.gather = given.gather != 0;
  options.weights = given.weights != 0;
  if (given.fill != nullptr) options.fill = *given.fill;
  options.into_output = given.into_output != 0;
  if (given.initial != nullptr) options.initial = *given.initial;
  options.where = given.where != 0;
  return options;
}

const Reduction& reduction_of(const cubefold_reduction* reduction) {
  return needed(reduction, "reduction")->reduction;
}

}  // namespace

cubefold_status cubefold_reduce(cubefold_device* device, const cubefold_operation* operation,
                                const cubefold_tensor* inputs, size_t input_count,
                                const cubefold_tensor* outputs, size_t output_count,
                                const cubefold_options* options, void* stream) {
  return guarded([&] {
    reduce(device_of(device), operation_of(operation), tensors_of(inputs, input_count, "inputs"),
           tensors_of(outputs, output_count, "outputs"), options_of(options), {stream});
  });
}

cubefold_status cubefold_reduction_prepare(cubefold_device* device, const cubefold_operation* operation,
                                           const cubefold_tensor* inputs, size_t input_count,
                                           const cubefold_tensor* outputs, size_t output_count,
                                           const cubefold_options* options, cubefold_reduction** reduction) {
  return guarded([&] {
    needed(reduction, "reduction");
    const Request request{operation_of(operation), specs_of(inputs, input_count, "inputs"),
                          options_of(options), specs_of(outputs, output_count, "outputs")};
    *reduction = new cubefold_reduction{Reduction(device_of(device), request), device_of(device), request};
  });
}

void cubefold_reduction_destroy(cubefold_reduction* reduction) { delete reduction; }

cubefold_status cubefold_reduction_output(const cubefold_reduction* reduction, size_t i,
                                          cubefold_tensor* output) {
  return guarded([&] {
    const std::vector<TensorSpec>& specs = reduction_of(reduction).outputs();
    if (i >= specs.size()) invalid("there is no output {}: the reduction has {}", i, specs.size());
    const auto& [type, shape, strides] = specs[i];
    *needed(output, "output") = {nullptr, code_of(type), static_cast<std::int32_t>(shape.size()),
                                 shape.data(), strides.empty() ? nullptr : strides.data()};
  });
}

size_t cubefold_reduction_workspace_bytes(const cubefold_reduction* reduction) {
  return reduction != nullptr ? reduction->reduction.workspace_bytes() : 0;
}

cubefold_status cubefold_reduction_plan(const cubefold_reduction* reduction, const char** name) {
  return guarded([&] { *needed(name, "name") = lasting(reduction_of(reduction).plan()); });
}

cubefold_status cubefold_reduction_tune(const cubefold_reduction* reduction, void* stream) {
  return guarded([&] { reduction_of(reduction).tune({stream}); });
}

cubefold_status cubefold_reduction_run(const cubefold_reduction* reduction, const void* const* inputs,
                                       void* const* outputs, void* workspace, size_t workspace_bytes,
                                       void* stream) {
  return cubefold_reduction_run_with_scalars(reduction, inputs, outputs, nullptr, 0, workspace,
                                             workspace_bytes, stream);
}

cubefold_status cubefold_reduction_run_with_scalars(const cubefold_reduction* reduction,
                                                    const void* const* inputs, void* const* outputs,
                                                    const double* scalars, size_t scalar_count,
                                                    void* workspace, size_t workspace_bytes, void* stream) {
  return guarded([&] {
    const Reduction& prepared = reduction_of(reduction);
    prepared.run(array(inputs, reduction->request.inputs.size(), "inputs"),
                 array(outputs, prepared.outputs().size(), "outputs"), {stream}, {workspace, workspace_bytes},
                 array(scalars, scalar_count, "scalars"));
  });
}

cubefold_status cubefold_reduction_dump(const cubefold_reduction* reduction,
                                        const cubefold_dump_options* options, cubefold_receiver receive,
                                        void* user) {
  return guarded([&] {
    needed(reduction, "reduction");
    needed(receive, "receive");
    const cubefold_dump_options given = sized(options, "cubefold_dump_options");
    DumpOptions wanted{.source = given.source != 0};
    if (given.stage != nullptr) wanted.stage = given.stage;
    if (given.kernel != nullptr) wanted.kernel = *given.kernel;
    const DeviceInfo device =
        given.target != nullptr ? typical_device(parse_target(given.target)) : reduction->device.info();
    const std::string text = dump(device, reduction->request, wanted);
    receive(user, text.c_str(), text.size());
  });
}

cubefold_status cubefold_reduction_tuning_report(const cubefold_reduction* reduction, int32_t as_json,
                                                 cubefold_receiver receive, void* user) {
  return guarded([&] {
    needed(reduction, "reduction");
    needed(receive, "receive");
    const TuningReport report = tuning_report(reduction->device, reduction->request);
    const std::string& text = as_json != 0 ? report.json : report.table;
    receive(user, text.c_str(), text.size());
  });
}

cubefold_status cubefold_validate_segments(cubefold_device* device, int64_t extent,
                                           const cubefold_tensor* bounds, size_t count, void* stream) {
  return guarded(
      [&] { validate_segments(device_of(device), extent, tensors_of(bounds, count, "bounds"), {stream}); });
}
