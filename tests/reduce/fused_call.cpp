#include "reduce/fused_call.h"

#include <cubefold/reduce/explain.h>

#include "support/devices.h"

#include <doctest/doctest.h>

#include <cmath>
#include <random>

namespace cubefold::test {
namespace {

std::vector<DeviceTensor> make_inputs(const FusedCall& call) {
  std::vector<DeviceTensor> tensors;
  for (const TensorSpec& spec : call.request.inputs) {
    const Data& data = call.data[tensors.size()];
    tensors.push_back(DeviceTensor::input(spec, tensors.empty() ? call.misalignment : 0,
                                          [&](std::int64_t i) { return encode(spec.type, data(i)); }));
  }
  return tensors;
}

std::vector<Numbers> run_call(const FusedCall& call, const std::string& strategy, bool is_in_place) {
  Request request = call.request;
  request.options.strategy = strategy;
  if (is_in_place) {
    request.outputs = Reduction(device(), request).outputs();
    request.outputs[0] = request.inputs[0];
  }
  const Reduction reduction(device(), request);
  std::vector<DeviceTensor> inputs = make_inputs(call), outputs;
  std::vector<const void*> from;
  std::vector<void*> to;
  for (const DeviceTensor& input : inputs) from.push_back(input.data());
  for (const TensorSpec& spec : reduction.outputs())
    to.push_back(outputs.emplace_back(DeviceTensor::output(spec, to.empty() ? call.misalignment : 0)).data());
  if (is_in_place) to[0] = inputs[0].data();

  const std::vector<char> dirt(reduction.workspace_bytes(), 0x55);
  const Memory workspace(device(), std::span(dirt));
  reduction.run(from, to, {}, {workspace.data(), dirt.size()});
  device().synchronize();
  std::vector<Numbers> results;
  for (DeviceTensor& output : is_in_place ? inputs : outputs) {
    output.download();
    CHECK(output.gaps_are_untouched());
    results.push_back(output.values());
  }
  return results;
}

}  // namespace

Data scattered(std::uint64_t seed) {
  return [seed](std::int64_t i) {
    std::minstd_rand random(std::hash<std::string>()(std::to_string(seed) + ' ' + std::to_string(i)));
    return static_cast<double>(random() % 257) / 64 - 2;
  };
}

FusedCall& FusedCall::with(const TensorSpec& spec, const Data& values) {
  request.inputs.push_back(spec);
  data.push_back(values);
  return *this;
}

std::vector<Numbers> FusedCall::inputs() const {
  std::vector<Numbers> values;
  for (const DeviceTensor& input : make_inputs(*this)) values.push_back(input.values());
  return values;
}

std::vector<Numbers> FusedCall::run(const std::string& strategy) const {
  return run_call(*this, strategy, false);
}
Numbers FusedCall::run_in_place(const std::string& strategy) const {
  return run_call(*this, strategy, true)[0];
}
std::vector<std::string> FusedCall::routines() const { return routine_plans(device().info(), request); }

void check_close(const Numbers& given, const Numbers& due, double tolerance) {
  REQUIRE(given.size() == due.size());
  std::size_t i = 0;
  while (i < due.size() && (given[i] == due[i] || (std::isnan(given[i]) && std::isnan(due[i])) ||
                            (std::isfinite(due[i]) &&
                             std::abs(given[i] - due[i]) <= tolerance * std::max(1.0, std::abs(due[i])))))
    ++i;
  const std::size_t shown = std::min(i, due.size() - 1);
  if (!due.empty())
    CHECK_MESSAGE(i == due.size(), "element ", i, " is ", given[shown], " where ", due[shown], " is due");
}

}  // namespace cubefold::test
