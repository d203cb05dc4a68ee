// cubefold run
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/operation/check/agreement.h>
#include <cubefold/reduce/problem/plain_request.h>
#include <cubefold/reduce/problem/problem.h>

#include "cli/commands.h"
#include "io/files.h"
#include "io/functions.h"
#include "io/npy.h"
#include "io/outputs.h"

#include <algorithm>
#include <deque>

namespace cubefold::cli {
namespace {

/// Nested lists, with a line for each of the innermost.
std::string tensor_text(const TensorSpec& spec, const std::vector<char>& bytes) {
  if (bytes.empty()) return "[]\n";
  const std::size_t rank = spec.shape.size();
  const std::int64_t count = element_count(spec.shape);
  std::string text(rank, '[');
  for (std::int64_t i = 1; i <= count; ++i) {
    text += ElementSpan{spec.type, bytes}.text(i - 1);
    std::size_t ended = 0;
    for (std::int64_t rest = i; ended < rank && rest % spec.shape[rank - 1 - ended] == 0; ++ended) {
      rest /= spec.shape[rank - 1 - ended];
    }
    text.append(ended, ']');
    if (i == count) break;
    text += ended == 0 ? ", " : ",\n" + std::string(rank - ended, ' ') + std::string(ended, '[');
  }
  return text + "\n";
}

/// A file to write, and the results that go into it.
struct Destination {
  std::string path;
  TensorSpec spec;
  std::vector<std::size_t> results;
};

/// Gives each result a file of its own, or stacks them all in one along a new first axis.
void add_destinations(std::vector<Destination>& destinations, std::string_view flag,
                      const std::vector<std::string>& paths, const std::vector<std::size_t>& results,
                      const std::vector<TensorSpec>& specs) {
  if (paths.size() == results.size() || paths.empty()) {
    for (std::size_t i = 0; i < paths.size(); ++i)
      destinations.push_back({paths[i], specs[results[i]], {results[i]}});
    return;
  }
  if (paths.size() != 1)
    invalid("{} names {} files for {} result(s): give one, or one for each", flag, paths.size(),
            results.size());
  TensorSpec stacked = specs[results[0]];
  if (std::ranges::any_of(results, [&](std::size_t i) { return specs[i].type != stacked.type; }))
    invalid("the {} results differ in type, so one file cannot hold them: give {} for each", results.size(),
            flag);
  if (std::ranges::any_of(results, [&](std::size_t i) { return specs[i].shape != stacked.shape; }))
    invalid("the {} results differ in shape, so one file cannot hold them: give {} for each", results.size(),
            flag);
  stacked.shape.insert(stacked.shape.begin(), std::ssize(results));
  destinations.push_back({paths[0], {stacked.type, stacked.shape}, results});
}

/// -o takes the values, or the indices if there is nothing else.
std::vector<Destination> destinations_of(const RunCommand& command, const Operation& operation,
                                         const std::vector<TensorSpec>& specs) {
  std::vector<std::size_t> values, indices;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const bool is_index = !operation.is_fused() && operation.traits().results[i] == Result::Index;
    (is_index ? indices : values).push_back(i);
  }
  std::vector<Destination> destinations;
  add_destinations(destinations, "-o", command.outputs, values.empty() ? indices : values, specs);
  if (command.indices) add_destinations(destinations, "--indices", {*command.indices}, indices, specs);
  return destinations;
}

void save(const std::vector<Destination>& destinations, const io::Outputs::Contents& results) {
  std::deque<std::string> headers;
  std::vector<io::OutputFile> files;
  for (const Destination& destination : destinations) {
    files.push_back({destination.path, {headers.emplace_back(io::npy_header(destination.spec))}});
    for (const std::size_t i : destination.results)
      files.back().parts.emplace_back(results[i].data(), results[i].size());
  }
  io::write_files(files);
}

/// The extent of the axis that segments cut, once the inputs are broadcast: so many segments of size 1.
std::int64_t segmented_extent(Request request) {
  request.inputs.resize(request.inputs.size() - request.options.segments.value().inputs());
  request.options.segments = {Segments::Form::Size, 1};
  return Problem(PlainRequest(request).request).segment_count;
}

/// Full-size outputs would lie in the order of the input, and files and text are row-major.
Reduction with_row_major_outputs(Device& device, Request request) {
  if (request.operation.is_fused() || request.options.scan) {
    request.outputs = Reduction(device, request).outputs();
    for (TensorSpec& output : request.outputs) output.strides.clear();
  }
  return {device, request};
}

/// The input files in the library's order, in which only the bounds of segments follow these.
std::vector<std::string> paths_before_bounds(const RunCommand& command, const Operation& operation) {
  const auto extras = static_cast<std::ptrdiff_t>(operation.inputs() - operation.reduced_inputs());
  std::vector<std::string> paths = command.inputs;
  if (command.where)
    paths.insert(paths.end() - std::min<std::ptrdiff_t>(extras, std::ssize(paths)), *command.where);
  if (command.weights) paths.insert(paths.begin() + 1, *command.weights);
  for (const std::optional<std::string>& path : {command.gather, command.keys, command.key_offsets}) {
    if (path) paths.push_back(*path);
  }
  return paths;
}

void settle_keyed_options(const RunCommand& command, Request& request) {
  Options& options = request.options;
  if (options.keys && !command.keys && !groups_keys(request)) invalid("--size requires --keys");
  if (options.keys) options.keys->are_grouped = command.key_offsets.has_value();
  options.gather = command.gather.has_value();
  options.weights = command.weights.has_value();
  options.where = command.where.has_value();
  options.into_output = command.into.has_value();
}

/// The tensor of --into, which becomes the output.
io::Array read_start(const std::string& path) {
  io::Array start = io::read_npy(path);
  if (strides_of(start.spec) != strides_of({start.spec.type, start.spec.shape}))
    invalid("{} is in Fortran order: --into takes C order", path);
  start.spec.strides.clear();
  return start;
}

}  // namespace

void execute(const RunCommand& command) {
  RequestFlags flags = command.request;
  flags.parameters.with_indices = command.indices.has_value();
  flags.parameters = io::with_inputs(flags.operation, flags.parameters, command.inputs.size());
  Request request = make_request(flags, std::vector<TensorSpec>{});
  settle_keyed_options(command, request);
  Device& device = choose_device(command.device);
  std::vector<Memory> inputs;
  std::vector<const void*> addresses;
  const auto add_input = [&](const std::string& path) {
    io::DeviceArray array = io::upload_npy(device, path);
    request.inputs.push_back(array.spec);
    addresses.push_back(inputs.emplace_back(std::move(array.memory)).data());
    return Tensor{addresses.back(), array.spec};
  };
  for (const std::string& path : paths_before_bounds(command, request.operation)) add_input(path);
  std::vector<Tensor> bounds;
  for (const std::optional<std::string>& path : {command.offsets, command.begins, command.ends}) {
    if (path) bounds.push_back(add_input(*path));
  }
  if (!bounds.empty())
    request.options.segments = Segments{command.offsets ? Segments::Form::Offsets : Segments::Form::Bounds};
  const std::optional<io::Array> start =
      command.into ? std::optional(read_start(*command.into)) : std::nullopt;
  if (start) request.outputs = {start->spec};
  const Reduction reduction = with_row_major_outputs(device, request);
  if (!bounds.empty()) validate_segments(device, segmented_extent(request), bounds);
  const std::vector<TensorSpec>& specs = reduction.outputs();
  const std::vector<Destination> destinations = destinations_of(command, request.operation, specs);

  const io::Outputs outputs(device, specs);
  if (start) outputs.start_from(start->bytes);
  outputs.compute(reduction, addresses);
  device.synchronize();  // which throws what a kernel found wrong, before any file is written
  inputs.clear();        // to make room for the host's copy of the results
  const io::Outputs::Contents results = outputs.read();
  if (!destinations.empty()) return save(destinations, results);
  for (std::size_t i = 0; i < specs.size(); ++i) io::print(tensor_text(specs[i], results[i]));
}

}  // namespace cubefold::cli
