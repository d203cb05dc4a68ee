#include <cubefold/ir/fail.h>
#include <cubefold/ir/reused.h>
#include <cubefold/reduce/planning/launcher.h>
#include <cubefold/runtime/deferred.h>
#include <cubefold/runtime/scratch.h>
#include <cubefold/runtime/threads.h>

namespace cubefold {
namespace {

void launch_all(Device& device, std::span<const std::shared_ptr<const Program>> programs,
                std::span<const Launch> launches, const CallArguments& call, void* counters) {
  // The CPU's kernels have ended when their launch returns, so their errors need not wait.
  ErrorReport own{};
  ErrorReport* report = device.info().target.is_gpu() ? nullptr : &own;
  const auto argument = [&](const Binding& binding) {
    switch (binding.from) {
      case Binding::From::Operand: {
        const Argument& whole = call.operands[binding.value];
        return Argument{whole.bits + binding.offset, whole.bytes - binding.offset};
      }
      case Binding::From::Scalar: return call.scalars[binding.value];
      case Binding::From::Workspace:
        return Argument::buffer(static_cast<std::byte*>(call.workspace.data) + binding.offset, binding.bytes);
      case Binding::From::Counters:
        if (counters == nullptr) return Argument::buffer(nullptr, 0);
        return Argument::buffer(static_cast<std::byte*>(counters) + binding.offset,
                                ScratchPool::counter_bytes - binding.offset);
      case Binding::From::ErrorReport:
        if (report == nullptr) report = &device.deferred_errors().report_for(call.stream);
        return report->argument();
      case Binding::From::Constant: break;
    }
    return Argument::scalar(binding.value);
  };
  const Reused<std::vector<Argument>> reused;
  std::vector<Argument>& arguments = *reused;
  for (const Launch& launch : launches) {
    arguments.clear();
    for (const Binding& binding : launch.bindings) arguments.push_back(argument(binding));
    programs[launch.kernel]->launch(launch.cubes, arguments, call.stream);
  }
  if (const auto error = own.take()) invalid("{}", error->cause);
}

/// A loan only saves time, so a call does without one that there is no room for.
ScratchPool::Loan borrow(Device& device, Stream stream) {
  try {
    return {device, stream};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::OutOfMemory) throw;
    return {};
  }
}

}  // namespace

void run_schedule(Device& device, const Schedule& schedule,
                  std::span<const std::shared_ptr<const Program>> programs, CallArguments call) {
  const Stream stream = call.stream;
  Workspace& workspace = call.workspace;
  const bool wants_counters = !schedule.launches_with_counters.empty();
  const bool wants_workspace = schedule.workspace_bytes > 0 && workspace.data == nullptr;
  if (!wants_counters && !wants_workspace)
    return launch_all(device, programs, schedule.launches, call, nullptr);

  const ScratchPool::Loan loan = borrow(device, stream);
  const auto release = [&](void* data) { device.release_on(stream, data); };
  std::unique_ptr<void, decltype(release)> allocated(nullptr, release);
  if (wants_workspace && loan && schedule.workspace_bytes <= ScratchPool::workspace_bytes) {
    workspace.data = loan.workspace();
  } else if (wants_workspace) {
    allocated.reset(device.allocate_on(stream, schedule.workspace_bytes));
    workspace.data = allocated.get();
  }
  launch_all(device, programs, wants_counters && loan ? schedule.launches_with_counters : schedule.launches,
             call, loan.counters());
}

Launcher::Launcher(Device& device, Schedule schedule) : device_(device), schedule_(std::move(schedule)) {
  const std::vector<KernelSource>& kernels = schedule_.kernels;
  std::vector<std::size_t> missing;
  for (const KernelSource& kernel : kernels) {
    if (!programs_.emplace_back(kernel.find(device))) missing.push_back(programs_.size() - 1);
  }
  parallel_tasks(missing.size(),
                 [&](std::size_t i) { programs_[missing[i]] = kernels[missing[i]].load(device); });
  schedule_.kernels.clear();
}

}  // namespace cubefold
