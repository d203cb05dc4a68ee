// The inputs of benchmarks, on the host and on the device.
#pragma once

#include <cubefold/runtime/device.h>

#include "bench/cases.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>

namespace cubefold::bench {

/// One array of random data of each type for each input, made on first use and long enough for all the cases,
/// which share it. Patterns, offsets, keys, indices and targets are made anew for each case.
class Inputs {
 public:
  Inputs(Device& device, std::span<const Case> cases);

  /// Where each input's first element is.
  struct Addresses {
    std::vector<const void*> host;
    std::vector<const void*> device;
  };
  /// Takes one of the cases. What it gives lasts until the next call.
  Addresses find(const Case& benchmark);

 private:
  struct Array {
    std::size_t bytes = 0;
    std::unique_ptr<std::byte[]> host;
    Memory device;
  };
  Array& array_for(const Case& benchmark, Type type, std::size_t input);
  void add_targets(const Case& benchmark, std::int64_t count, Addresses& addresses);
  void add_keys(const Spread& spread, std::int64_t count, Addresses& addresses);

  Device& device_;
  std::map<std::pair<Type, std::size_t>, Array> random_;
  Array patterned_;
  Memory offsets_;
  std::vector<std::int32_t> host_keys_;  ///< Or the indices to gather.
  Memory keys_;
  std::vector<std::int64_t> host_targets_;
  Memory targets_;
};

/// Whether one of the case's inputs is made anew, and so is gone once another case's are found.
bool has_own_inputs(const Case& benchmark);

}  // namespace cubefold::bench
