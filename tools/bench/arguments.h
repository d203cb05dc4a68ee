// What the timed call of a benchmark reads on the device.
#pragma once

#include "bench/cases.h"

#include <span>
#include <vector>

namespace cubefold::bench {

/// A case's inputs, and then for a derivative the outputs that its function saves.
class Arguments {
 public:
  /// Takes the device addresses from `Inputs`. For a derivative it runs the function once, and waits for it.
  Arguments(Device& device, const Case& benchmark, std::vector<const void*> inputs);

  /// One for each input of the case's request.
  std::span<const void* const> addresses() const { return addresses_; }

 private:
  std::vector<const void*> addresses_;
  std::vector<Memory> saved_;
};

}  // namespace cubefold::bench
