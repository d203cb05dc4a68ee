#include <cubefold/reduce/api/inspect/bound.h>
#include <cubefold/reduce/planning/schedule.h>
#include <cubefold/reduce/planning/strategy.h>
#include <cubefold/reduce/problem/plain_request.h>
#include <cubefold/runtime/backends.h>

#include <fmt/format.h>

namespace cubefold {
namespace {

/// Writing is a little slower than reading, so a kernel within this much of the limit has nothing to gain.
constexpr double near_the_limit = 1.25;
/// Mixed arithmetic seldom runs at more than this share of the speed of multiplications alone.
constexpr double busy = 0.3;
/// With so many registers, at most a quarter of a multiprocessor's units fit, which hide little latency.
constexpr int many_registers = 128;

std::vector<InputReader> readers_of(const std::vector<Launch>& launches, const std::vector<Kernel>& kernels,
                                    std::size_t operand) {
  std::vector<InputReader> readers;
  for (const Launch& launch : launches) {
    for (NodeId i = 0; i < launch.bindings.size(); ++i) {
      if (launch.bindings[i].from == Binding::From::Operand && launch.bindings[i].value == operand)
        readers.push_back({&kernels[launch.kernel], i});
    }
  }
  return readers;
}

}  // namespace

double Evidence::operations_per_byte() const {
  double sum = 0;
  for (const LineWork& line : work) sum += line.operations;
  return sum;
}

Evidence gather_evidence(Device& device, const Request& request, const Record& record, const Speeds& speeds) {
  const Target& target = device.info().target;
  Strategy strategy(request.options);
  strategy.named.reset();
  const Problem problem(PlainRequest(request).request);
  const Context context{problem, device.info()};
  const Schedule schedule = Choice(strategy, context).plan(&record).schedule(context);
  const std::vector<Launch>& launches =
      schedule.launches_with_counters.empty() ? schedule.launches : schedule.launches_with_counters;
  std::vector<Kernel> kernels;
  for (const KernelSource& kernel : schedule.kernels) kernels.push_back(kernel.trace());

  Evidence evidence{.microseconds = record.candidates.at(0).median().value_or(0),
                    .bytes = static_cast<double>(record.sample_bytes),
                    .speeds = speeds,
                    .launches = launches.size(),
                    .work = count_work(readers_of(launches, kernels, problem.layout.lead), target)};
  double all_bytes = 0;
  for (const TensorOperand& operand : problem.operands)
    all_bytes += static_cast<double>(distinct_bytes(operand.spec));
  for (LineWork& line : evidence.work)
    line.operations *= static_cast<double>(problem.input_bytes()) / all_bytes;

  if (target.backend != Backend::Ptx && target.backend != Backend::Amdgpu) return evidence;
  std::vector<Resources> used;
  for (const Launch& launch : launches) {
    const Kernel& kernel = kernels[launch.kernel];
    used.push_back(target.backend == Backend::Ptx ? cuda_resources(device, kernel)
                                                  : resources_of(kernel, target));
  }
  evidence.resources = std::ranges::max(
      used, {}, [](const Resources& each) { return std::pair(each.spilled_bytes, each.registers); });
  return evidence;
}

Bound bound_of(const Evidence& evidence) {
  const double time = evidence.microseconds;
  const double ratio = time / evidence.speeds.read_microseconds;
  const std::optional<Resources>& used = evidence.resources;
  if (2 * evidence.launch_microseconds() >= time)
    return {"launches",
            "launching takes half the time or more, so give each call more data, or capture a graph"};
  if (ratio <= near_the_limit)
    return {"memory", "the winner is near the limit, so only moving fewer bytes will help"};
  if (used && used->spilled_bytes > 0)
    return {"registers", "a kernel spills them to memory, so keep less in the state"};
  if (evidence.arithmetic_microseconds() >= busy * time)
    return {"arithmetic",
            "the device cannot compute as fast as it reads, so make the costliest lines cheaper"};
  if (used && used->registers >= many_registers)
    return {"registers",
            "a kernel has so many that few units fit on a multiprocessor, so keep less in the state"};
  return {"memory",
          "arithmetic, registers and launches do not explain the time, which leaves the pattern of access "
          "and waiting between units"};
}

}  // namespace cubefold
