#include "bench/arguments.h"

#include "io/functions.h"
#include "io/outputs.h"

#include <utility>

namespace cubefold::bench {

Arguments::Arguments(Device& device, const Case& benchmark, std::vector<const void*> inputs)
    : addresses_(std::move(inputs)) {
  const Request request = request_of(benchmark, "inferred");
  const std::size_t count = request.inputs.size() - addresses_.size();
  if (count == 0) return;

  const Request forward = io::forward_request(operation_name(benchmark), benchmark.parameters, request);
  const Reduction reduction(device, forward);
  io::Outputs outputs(device, reduction.outputs());
  outputs.compute(reduction, std::span(addresses_).first(forward.inputs.size()));
  device.synchronize();
  saved_ = std::move(outputs).take_last(count);
  for (const Memory& memory : saved_) addresses_.push_back(memory.data());
}

}  // namespace cubefold::bench
