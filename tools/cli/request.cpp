// From the flags that subcommands share to the library's terms.
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/problem/shapes.h>

#include "cli/commands.h"
#include "io/functions.h"
#include "io/text.h"

#include <algorithm>
#include <filesystem>

namespace cubefold::cli {
namespace {

std::vector<TensorSpec> given_inputs(const Operation& operation, const SpecFlags& inputs) {
  const std::vector<Type> types = io::one_for_each(*inputs.type, operation, "--dtype");
  const std::vector<Extents> shapes = io::one_for_each(*inputs.shape, operation, "--shape");
  const std::vector<Extents> strides = io::one_for_each(
      inputs.strides.empty() ? std::vector<Extents>(1) : inputs.strides, operation, "--strides");
  std::vector<TensorSpec> specs;
  for (std::size_t i = 0; i < types.size(); ++i) {
    // The one shape is that of the reduced inputs, and a scalar fits any fused write.
    const bool is_scalar = inputs.shape->size() == 1 && i >= operation.reduced_inputs();
    specs.push_back(is_scalar ? TensorSpec{types[i], {}} : TensorSpec{types[i], shapes[i], strides[i]});
  }
  return specs;
}

/// A flag with one item describes x, from which a built-in function's other inputs follow.
std::vector<TensorSpec> derived_inputs(const RequestFlags& flags, Request request, const SpecFlags& inputs) {
  const std::vector<TensorSpec> given = given_inputs(request.operation, inputs);
  std::vector<TensorSpec>& specs = request.inputs;
  const auto apply_lists = [&] {
    for (std::size_t i = 0; i < specs.size(); ++i) {
      if (inputs.type->size() > 1) specs[i].type = given[i].type;
      if (inputs.shape->size() > 1 && specs[i].shape != given[i].shape)
        specs[i] = {specs[i].type, given[i].shape};
      if (inputs.strides.size() > 1) specs[i].strides = given[i].strides;
    }
  };
  specs = io::function_inputs(flags.operation, flags.parameters, given[0], flags.options.axes);
  apply_lists();  // first, since what is saved depends on the other inputs
  io::add_saved_inputs(flags.operation, flags.parameters, request);
  apply_lists();
  return specs;
}

void check_count(std::int64_t count, std::string_view flag) {
  if (count < 0 || count >= max_elements) invalid("{} is {}: use 0 to {}", flag, count, max_elements - 1);
}

/// Adds the weights, the indices to gather and the keys, which have an entry for each position of the axis.
void add_vectors(Request& request, const SpecFlags& inputs) {
  Options& options = request.options;
  std::vector<TensorSpec>& specs = request.inputs;
  if (inputs.gathered) check_count(*inputs.gathered, "--gather");
  options.gather = inputs.gathered.has_value();
  if (options.keys) options.keys->are_grouped = inputs.are_grouped;
  const bool has_vectors = options.weights || options.gather || options.keys;
  if (!has_vectors || groups_keys(request) || request.operation.is_fused()) return;

  std::ranges::for_each(specs, check_spec);
  const Extents shape = broadcast_shape(std::span(specs).first(request.operation.reduced_inputs()));
  const Extents length{
      inputs.gathered.value_or(ReducedAxes(shape, options.axes.value_or(Axes{0}), true).count)};
  if (options.weights) specs.insert(specs.begin() + 1, TensorSpec{specs[0].type, length});
  if (options.gather) specs.push_back({inputs.key_type, length});
  if (options.keys) specs.push_back({inputs.key_type, length});
  if (options.keys && inputs.are_grouped) specs.push_back({inputs.key_type, {options.keys->size + 1}});
}

}  // namespace

Request make_request(const RequestFlags& flags, const std::vector<TensorSpec>& inputs) {
  Request request{find_operation(flags.operation, flags.parameters), inputs, flags.options};
  if (flags.segment_size) request.options.segments = {Segments::Form::Size, *flags.segment_size};
  if (flags.is_scan) request.options.scan = flags.scan;
  if (flags.key_size) {
    check_count(*flags.key_size, "--size");
    request.options.keys = Keys{*flags.key_size};
  } else if (groups_keys(request)) {
    invalid("group needs --size, the number of results that the keys give");
  }
  if (flags.result_type) {
    const bool gives_indices =
        !request.operation.is_fused() && request.operation.traits().results[0] == Result::Index;
    std::optional<Type>& type = gives_indices ? request.options.index_type : request.options.output_type;
    if (type && type != flags.result_type)
      invalid("{}: --out-dtype and --index-dtype differ: give one", request.operation.name());
    type = flags.result_type;
  }
  return request;
}

bool groups_keys(const Request& request) { return request.operation.name() == ops::group().name(); }

bool names_file(const RequestFlags& flags, std::string_view ending) {
  if (has_operation(flags.operation)) return false;
  std::error_code ignored;
  return io::lowercase(flags.operation).ends_with(ending) ||
         std::filesystem::exists(flags.operation, ignored);
}

Request make_request(const RequestFlags& flags, const SpecFlags& inputs) {
  Request request = make_request(flags, std::vector<TensorSpec>{});
  if (!inputs.type) invalid("--dtype is required, as in --dtype f32");
  if (!inputs.shape) invalid("--shape is required, as in --shape 1024x4096");
  request.inputs = io::is_function(flags.operation) ? derived_inputs(flags, request, inputs)
                                                    : given_inputs(request.operation, inputs);
  if (request.options.where) {
    const auto reduced = static_cast<std::ptrdiff_t>(request.operation.reduced_inputs());
    request.inputs.insert(request.inputs.begin() + reduced, {boolean, request.inputs[0].shape});
  }
  add_vectors(request, inputs);
  if (const std::optional<std::int64_t> count = inputs.segments) {
    check_count(*count, "--segments");
    const Segments segments{inputs.has_bounds ? Segments::Form::Bounds : Segments::Form::Offsets};
    request.options.segments = segments;
    request.inputs.insert(request.inputs.end(), segments.inputs(),
                          {inputs.offset_type, {*count + (inputs.has_bounds ? 0 : 1)}});
  }
  return request;
}

Device& choose_device(const std::optional<std::string>& name) {
  return name ? open_device(io::lowercase(*name)) : best_device();
}

}  // namespace cubefold::cli
