// A schedule, compiled for a device: all that a warm call touches. Internal.
#pragma once

#include <cubefold/reduce/planning/schedule.h>

namespace cubefold {

/// Queues a schedule's launches, given its kernels compiled. `operands` has each tensor's lowest address and
/// size. A given workspace is large enough.
void run_schedule(Device& device, const Schedule& schedule,
                  std::span<const std::shared_ptr<const Program>> programs,
                  std::span<const Argument> operands, Stream stream, Workspace workspace);

/// Immutable, so threads may share it.
class Launcher {
 public:
  Launcher(Device& device, Schedule schedule);

  const std::string& plan() const { return schedule_.plan; }
  void run(std::span<const Argument> operands, Stream stream, Workspace workspace = {}) const {
    run_schedule(device_, schedule_, programs_, operands, stream, workspace);
  }

 private:
  Device& device_;
  Schedule schedule_;
  std::vector<std::shared_ptr<const Program>> programs_;
};

}  // namespace cubefold
