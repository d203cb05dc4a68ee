// A schedule, compiled for a device: all that a warm call touches. Internal.
#pragma once

#include <cubefold/reduce/planning/schedule.h>

namespace cubefold {

/// What one call gives its launches.
struct CallArguments {
  std::span<const Argument> operands;  ///< Each tensor's lowest address and size.
  std::span<const Argument> scalars;
  Stream stream;
  Workspace workspace;  ///< If given, it is large enough.
};

/// Queues a schedule's launches, given its kernels compiled.
void run_schedule(Device& device, const Schedule& schedule,
                  std::span<const std::shared_ptr<const Program>> programs, CallArguments call);

/// Immutable, so threads may share it.
class Launcher {
 public:
  Launcher(Device& device, Schedule schedule);

  const std::string& plan() const { return schedule_.plan; }
  void run(const CallArguments& call) const { run_schedule(device_, schedule_, programs_, call); }

 private:
  Device& device_;
  Schedule schedule_;
  std::vector<std::shared_ptr<const Program>> programs_;
};

}  // namespace cubefold
