#include <cubefold/reduce/planning/candidates.h>
#include <cubefold/reduce/planning/launcher.h>
#include <cubefold/reduce/planning/strategy.h>
#include <cubefold/reduce/planning/tuning.h>
#include <cubefold/reduce/planning/tuning_key.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <random>

namespace cubefold {
namespace {

/// Many plans differ only in their launch, and cost a timing but no compile.
constexpr std::size_t max_candidates = 96;
/// With the tuner's own, three waves of compiles on 16 cores. A CPU's plans differ less, and take longer to
/// time.
constexpr std::size_t max_gpu_kernels = 43;
constexpr std::size_t max_cpu_kernels = 12;
/// Less than this takes a CPU about a millisecond, and a tuning takes as long as several hundred such calls.
constexpr std::int64_t least_cpu_bytes = std::int64_t{16} << 20;

/// Far past the caches, where more of the same changes no ranking.
std::int64_t max_sample_bytes(const DeviceInfo& device) {
  if (device.target.backend == Backend::Interpreter) return 1 << 18;
  const std::int64_t enough = device.target.is_gpu() ? 1088 << 20 : 136 << 20;
  return std::min(enough, static_cast<std::int64_t>(device.memory_bytes / 16));
}

bool can_serve(const Problem& problem, const Target& target, const Plan& plan) {
  return objection(problem, target, plan) == nullptr;
}

/// The plan with the least that can go wrong, which still fills the device: one element a load, and no
/// counters.
Plan plainest(Plan plan) {
  plan.line = 1;
  plan.loads = 1;
  plan.run = 1;
  if (plan.routine == Routine::Dense) plan.group = 1;
  if (plan.merge == Merge::LastCube) plan.merge = Merge::Chained;
  return plan;
}

/// Where an operand lies in the array that the tuner makes for it, so that its `data` is as misaligned as the
/// caller's.
struct Placement {
  Placement(const TensorSpec& spec, int misalignment)
      : offset((misalignment + span_of(spec).begin * spec.type.bytes()) & (line_alignment - 1)),
        bytes(span_of(spec).size() * spec.type.bytes()) {}
  std::size_t offset;
  std::size_t bytes;
};

/// What a contest's candidates share.
struct Sample {
  Problem problem;
  Misalignments misalignments;
  std::vector<Placement> placements;
};

Candidate candidate_for(Device& device, const std::shared_ptr<const Sample>& sample, const Plan& plan) {
  const Target& target = device.info().target;
  const auto scheduled = std::make_shared<Schedule>();  // made beside the others', with the kernels
  const auto trace = [=, &device] {
    *scheduled = schedule(sample->problem, device.info(), plan, sample->misalignments);
    std::vector<Kernel> kernels;
    for (const KernelSource& kernel : scheduled->kernels) kernels.push_back(kernel.trace());
    return kernels;
  };
  const auto launch = [=, &device](Candidate::Programs programs, const Arrays& arrays, Stream stream) {
    std::vector<Argument> operands = arrays.inputs;
    operands.insert(operands.end(), arrays.outputs.begin(), arrays.outputs.end());
    for (std::size_t i = 0; i < operands.size(); ++i)
      operands[i] = {operands[i].bits + sample->placements[i].offset, sample->placements[i].bytes};
    run_schedule(device, *scheduled, programs, operands, stream,
                 {std::bit_cast<void*>(arrays.workspace.bits), arrays.workspace.bytes});
  };
  return {plan_name(plan, target), trace, launch};
}

std::vector<Plan> plans_to_time(const Problem& problem, const DeviceInfo& device,
                                const Misalignments& misalignments, bool allow_atomics) {
  std::vector<Plan> plans = candidates(problem, device, misalignments, max_candidates);
  for (const int each : {8, 4, 2, 1}) {
    const Plan atomic = one_shot(plans.front(), each * device.multiprocessors);
    if (allow_atomics && problem.signature->traits().is_sum && atomic.routine == Routine::Dense &&
        can_serve(problem, device.target, atomic))
      plans.insert(plans.begin() + 1, atomic);
  }
  return plans;
}

/// Offsets for a sample. A winner must be good for any spread of lengths, so in every 4,096 segments half
/// have lengths near the mean, and half are mostly tiny with a few very long.
std::vector<std::int64_t> mixed_offsets(std::int64_t segments, std::int64_t extent) {
  std::minstd_rand random;  // the same sample every time
  std::vector<double> ends{0};
  for (std::int64_t i = 0; i < segments; ++i) {
    const double chance = static_cast<double>(random()) / std::minstd_rand::max();
    ends.push_back(ends.back() + (i % 4096 < 2048 ? 2 * chance : std::pow(chance, -1 / 1.3) / 4));
  }
  std::vector<std::int64_t> offsets;
  for (const double end : ends)
    offsets.push_back(std::llround(end / ends.back() * static_cast<double>(extent)));
  return offsets;
}

void set_bounds(Device& device, const Sample& sample, Contest& contest) {
  const Problem& problem = sample.problem;
  const std::vector<std::int64_t> offsets = mixed_offsets(problem.segment_count, problem.layout.count());
  for (std::size_t which = 0; which < problem.bounds(); ++which) {
    const std::size_t operand = problem.inputs - problem.bounds() + which;
    const TensorSpec& spec = problem.operands[operand];
    const Placement& place = sample.placements[operand];
    std::vector<std::byte> bytes(place.offset + place.bytes);
    for (std::int64_t i = 0; i < spec.shape[0]; ++i) {
      const std::int64_t element = i * problem.segment_strides[operand] - span_of(spec).begin;
      std::memcpy(&bytes[place.offset + element * spec.type.bytes()], &offsets[i + which], spec.type.bytes());
    }
    contest.inputs[operand].set = [&device, bytes](Argument array, Stream stream) {
      device.upload(std::bit_cast<void*>(array.bits), bytes.data(), bytes.size(), stream);
    };
  }
}

Contest contest_for(Device& device, const Request& request, bool wide, const Misalignments& misalignments) {
  const DeviceInfo& info = device.info();
  const auto sample = std::make_shared<Sample>(
      Sample{Problem(smaller_request(request, max_sample_bytes(info)), wide), misalignments, {}});
  const Problem& problem = sample->problem;
  Contest contest{.sample = shape_text(problem.operands[problem.layout.lead].shape),
                  .workspace_bytes = workspace_limit(problem),
                  .max_kernels = info.target.is_gpu() ? max_gpu_kernels : max_cpu_kernels,
                  .elements_per_output = problem.layout.count() * problem.layout.repeats};
  const Type accumulation = problem.signature->types().accumulation;
  if (accumulation.is_float() && accumulation.bytes() < 4) contest.tolerance = 0.1;
  for (std::size_t i = 0; i < problem.operands.size(); ++i) {
    const Type type = problem.operands[i].type;
    const Placement& placement = sample->placements.emplace_back(problem.operands[i], misalignments[i]);
    (i < problem.inputs ? contest.inputs : contest.outputs)
        .push_back({type, (placement.offset + placement.bytes) / type.bytes()});
  }
  if (problem.bounds() > 0) set_bounds(device, *sample, contest);
  const std::vector<Plan> plans = plans_to_time(problem, info, misalignments, request.options.allow_atomics);
  for (const Plan& plan : plans) contest.candidates.push_back(candidate_for(device, sample, plan));
  const Plan plain = plainest(plans.front());
  contest.baseline =
      candidate_for(device, sample, can_serve(problem, info.target, plain) ? plain : plans.front());
  return contest;
}

}  // namespace

std::optional<Plan> recorded_plan(const Problem& problem, const DeviceInfo& device,
                                  const Misalignments& misalignments, bool allow_atomics) {
  const std::shared_ptr<const Record> record =
      find_record(device, tuning_key(problem, misalignments, allow_atomics));
  if (record == nullptr || record->winner.empty()) return std::nullopt;
  const Plan plan = parse_plan(record->winner);
  return can_serve(problem, device.target, plan) ? std::optional(plan) : std::nullopt;
}

bool plans_disagreed(const Problem& problem, const DeviceInfo& device, const Misalignments& misalignments,
                     bool allow_atomics) {
  const std::shared_ptr<const Record> record =
      find_record(device, tuning_key(problem, misalignments, allow_atomics));
  return record != nullptr && problem.signature->has_state() &&
         std::ranges::count(record->candidates, Standing::Status::Wrong, &Standing::status) > 0;
}

const char* tuning_objection(const Problem& problem) {
  if (problem.is_empty() || problem.layout.count() == 0)
    return "there are no elements, and so nothing to tune";
  // Their words hide floats, which can neither be made at random nor compared with a tolerance.
  const Definition& definition = problem.signature->definition();
  return definition.gives_states || definition.takes_states() ? "unfinished states are not tuned" : nullptr;
}

bool is_worth_tuning(const Problem& problem, const DeviceInfo& device) {
  if (device.target.backend == Backend::Interpreter || tuning_objection(problem) != nullptr) return false;
  return device.target.is_gpu() || problem.input_bytes() >= least_cpu_bytes;
}

Tuning tune_problem(Device& device, const Request& request, const Problem& problem,
                    const Misalignments& misalignments, Stream stream) {
  return tune(
      device, tuning_key(problem, misalignments, request.options.allow_atomics),
      [&] { return contest_for(device, request, problem.is_wide(), misalignments); }, stream);
}

}  // namespace cubefold
