// Says what keeps a tuning's winner from being faster. Internal.
#pragma once

#include <cubefold/reduce/api/inspect/work.h>
#include <cubefold/reduce/reduce.h>
#include <cubefold/runtime/resources.h>
#include <cubefold/runtime/speeds.h>

namespace cubefold {

/// What is known of the winner, on the tuning's sample.
struct Evidence {
  double microseconds = 0;
  double bytes = 0;  ///< Of all the inputs and outputs.
  Speeds speeds = {};
  std::size_t launches = 1;
  std::vector<LineWork> work = {};  ///< For each of those bytes.
  /// Of the kernel that spills most, or else has most registers. Only a GPU's are told.
  std::optional<Resources> resources = {};

  double operations_per_byte() const;
  /// What those would take at the device's full speed.
  double arithmetic_microseconds() const {
    return operations_per_byte() * bytes / speeds.operations_per_microsecond;
  }
  double launch_microseconds() const { return static_cast<double>(launches) * speeds.launch_microseconds; }
};

/// For the plan that the request now gets, given that its record has a winner.
Evidence gather_evidence(Device& device, const Request& request, const Record& record, const Speeds& speeds);

struct Bound {
  std::string_view name;  ///< "memory", "arithmetic", "registers" or "launches".
  std::string reason;
};
Bound bound_of(const Evidence& evidence);

}  // namespace cubefold
