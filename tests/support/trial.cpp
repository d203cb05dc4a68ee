#include "support/trial.h"

#include "support/devices.h"

#include <doctest/doctest.h>

#include <map>
#include <random>

namespace cubefold::test {
namespace {

DeviceTensor make_input(const Case& c) {
  Elements elements(c.input.type, c.pattern, c.seed, reduced_count(c));
  const bool factors = c.operation.name.ends_with("prod") || c.operation.name == "recurrence";
  return DeviceTensor::input(c.input, c.misalignment, [&](std::int64_t offset) {
    if (c.bits) return c.bits(offset);
    if (c.data) return encode(c.input.type, c.data(offset));
    return factors ? elements.next_factor() : elements.next();
  });
}

std::optional<DeviceTensor> make_second_input(const Case& c) {
  if (c.operation.name != "recurrence") return std::nullopt;
  return make_input({.operation = {"sum"}, .input = c.input, .seed = c.seed + 1});
}

std::optional<reference::Keyed> keyed_of(const Case& c) {
  if (!c.options.keys) return std::nullopt;
  return reference::Keyed{c.keys, c.options.keys->size};
}

}  // namespace

Trial::Trial(Case c)
    : case_(std::move(c)),
      input_(make_input(case_)),
      second_input_(make_second_input(case_)),
      bounds_(bounds_of(case_)),
      expected_({.operation = case_.operation.name,
                 .parameters = case_.operation.parameters,
                 .input = input_.on_host(),
                 .second_input = second_input_ ? std::optional(second_input_->on_host()) : std::nullopt,
                 .axes = case_.options.axes,
                 .segments = case_.options.segments && !case_.options.scan ? std::optional(segments_of(case_))
                                                                           : std::nullopt,
                 .outputs = outputs_of(case_),
                 .accumulation_type = case_.options.accumulation_type,
                 .scan = case_.options.scan,
                 .restarts = restarts_of(case_),
                 .keyed = keyed_of(case_),
                 .gather = case_.options.gather ? std::optional(case_.indices) : std::nullopt,
                 .fill = case_.options.fill}) {
  CHECK_MESSAGE(expected_.undetermined() == 0, "any result would pass for ", describe(case_));
  for (const TensorSpec& spec : outputs_of(case_))
    outputs_.push_back(DeviceTensor::output(spec, case_.output_misalignment));
}

std::optional<std::string> Trial::run(const Reduction& reduction, Stream stream, Workspace workspace) {
  const auto same = [](const TensorSpec& spec, const DeviceTensor& output) {
    return spec.type == output.tensor().spec.type && spec.shape == output.tensor().spec.shape;
  };
  if (!std::equal(reduction.outputs().begin(), reduction.outputs().end(), outputs_.begin(), outputs_.end(),
                  same))
    return "the outputs have other types or shapes";

  std::vector<void*> outputs;
  for (DeviceTensor& output : outputs_) {
    output.reset(stream);
    outputs.push_back(output.data());
  }
  std::vector<const void*> inputs{input_.data()};
  if (second_input_) inputs.push_back(second_input_->data());
  for (const DeviceTensor& bounds : bounds_) inputs.push_back(bounds.data());
  perform([&] { reduction.run(inputs, outputs, stream, workspace); });

  std::vector<const void*> results;
  for (DeviceTensor& output : outputs_) {
    output.download(stream);
    if (!output.gaps_are_untouched()) return "it wrote between or around an output's elements";
    results.push_back(output.on_host().data);
  }
  device().synchronize(stream);
  input_.download(stream);
  if (!input_.is_untouched()) return "it wrote to the input";
  return expected_.mismatch(results);
}

void Trial::check(const Reduction& reduction, Stream stream, Workspace workspace) {
  left_out_.reset();
  std::optional<std::string> failure;
  try {
    failure = run(reduction, stream, workspace);
  } catch (const Error& error) {
    failure = error.what();
  }
  CHECK_MESSAGE(!failure, describe(case_), "\n  under ", reduction.plan(), "\n  ", failure.value_or(""));
}

void Trial::check(const std::string& strategy, Stream stream, Workspace workspace) {
  try {
    const Reduction reduction(device(), request_of(case_, strategy));
    left_out_ = reduction;
    if (in_sample()) check(reduction, stream, workspace);
  } catch (const Error& error) {
    FAIL_CHECK(describe(case_), "\n  under ", strategy, "\n  was refused: ", std::string(error.what()));
  }
}

const DeviceTensor& Trial::output(std::size_t i) {
  if (left_out_) check(Reduction(*left_out_));
  return outputs_.at(i);
}

bool in_sample() {
  static const char* const first = std::getenv("CUBEFOLD_TEST_SAMPLE");
  if (first == nullptr) return true;
  thread_local std::map<const void*, std::uint32_t> checks;  // by test case
  const std::uint32_t turn = ++checks[doctest::getContextOptions()->currentTest];
  return std::mt19937(turn)() % turn < std::stoul(first);
}

std::int64_t scaled(std::int64_t on_gpu, std::int64_t on_cpu, std::int64_t on_sim) {
  const Backend backend = device().info().target.backend;
  if (backend == Backend::Interpreter || std::getenv("CUBEFOLD_TEST_SMALL") != nullptr) return on_sim;
  return backend == Backend::Host ? on_cpu : on_gpu;
}

}  // namespace cubefold::test
