#include "support/launch.h"

#include "support/devices.h"
#include "support/patterns.h"

#include <doctest/doctest.h>

namespace cubefold::test {

DeviceTensor small_numbers(const TensorSpec& spec, std::uint64_t seed, int misalignment) {
  Random random(seed);
  return DeviceTensor::input(spec, misalignment, [&](std::int64_t /*offset*/) {
    return encode(spec.type, spec.type.is_bool() ? random.below(2) : random.below(17) - 8);
  });
}

std::vector<DeviceTensor> launch(const Operation& operation, const std::vector<Tensor>& inputs,
                                 const Options& options) {
  Request request{operation, {}, options};
  if (options.strategy.empty()) request.options.strategy = "inferred";
  std::vector<const void*> from;
  for (const Tensor& input : inputs) {
    request.inputs.push_back(input.spec);
    from.push_back(input.data);
  }
  const Reduction reduction(device(), request);
  std::vector<DeviceTensor> outputs;
  std::vector<void*> to;
  for (const TensorSpec& spec : reduction.outputs())
    to.push_back(outputs.emplace_back(DeviceTensor::output(spec)).data());
  reduction.run(from, to);
  for (DeviceTensor& output : outputs) {
    output.download();
    CHECK(output.gaps_are_untouched());
  }
  device().synchronize();
  return outputs;
}

}  // namespace cubefold::test
