#include <cubefold/reduce/planning/family.h>
#include <cubefold/reduce/planning/launcher.h>
#include <cubefold/reduce/planning/tuning.h>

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
/// About what a tuning takes. Waiting until a key has used as much bounds the loss at a half, however soon
/// the program ends.
constexpr std::chrono::milliseconds tuning_cost{400};
/// Less than this takes a CPU about a millisecond, which even `fastest` does not stop for at once.
constexpr std::int64_t least_cpu_bytes = std::int64_t{16} << 20;

/// Far past the caches, where more of the same changes no ranking.
std::int64_t max_sample_bytes(const DeviceInfo& device) {
  if (device.target.backend == Backend::Interpreter) return 1 << 18;
  const std::int64_t enough = device.target.is_gpu() ? 1088 << 20 : 136 << 20;
  return std::min(enough, static_cast<std::int64_t>(device.memory_bytes / 16));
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
  std::vector<Argument> scalars;
  std::vector<Placement> placements = {};
};

Candidate candidate_for(Device& device, const std::shared_ptr<const Sample>& sample, const Plan& plan) {
  const Target& target = device.info().target;
  const auto scheduled = std::make_shared<Schedule>();  // made beside the others', with the kernels
  const auto trace = [=, &device] {
    *scheduled = plan.schedule({sample->problem, device.info(), sample->misalignments});
    std::vector<Kernel> kernels;
    for (const KernelSource& kernel : scheduled->kernels) kernels.push_back(kernel.trace());
    return kernels;
  };
  const auto launch = [=, &device](Candidate::Programs programs, const Arrays& arrays, Stream stream) {
    std::vector<Argument> operands = arrays.inputs;
    operands.insert(operands.end(), arrays.outputs.begin(), arrays.outputs.end());
    for (std::size_t i = 0; i < operands.size(); ++i)
      operands[i] = {operands[i].bits + sample->placements[i].offset, sample->placements[i].bytes};
    run_schedule(device, *scheduled, programs,
                 {operands,
                  sample->scalars,
                  stream,
                  {std::bit_cast<void*>(arrays.workspace.bits), arrays.workspace.bytes}});
  };
  return {plan.name(target), trace, launch};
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

/// Keys or indices for a sample. A winner must be good for any spread, so half of the keys are even, a
/// quarter skewed and a quarter in order.
std::vector<std::int64_t> mixed_positions(std::int64_t count, std::int64_t limit, bool are_keys) {
  std::mt19937_64 random;  // NOLINT(cert-msc51-cpp): the same sample every time
  std::vector<std::int64_t> positions;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto even = static_cast<std::int64_t>(random() % std::max<std::int64_t>(limit, 1));
    const std::int64_t quarter = are_keys ? i * 4 / count : 0;
    positions.push_back(quarter < 2
                            ? even
                            : (quarter == 2 ? even >> random() % std::bit_width<std::uint64_t>(limit | 1)
                                            : i / (count / std::max<std::int64_t>(limit, 1) + 1)));
  }
  return positions;
}

std::vector<std::int64_t> positions_for(const Problem& problem, std::size_t operand) {
  const Role role = problem.operands[operand].role;
  const std::int64_t count = problem.layout.count();
  if (role == Role::Keys) return mixed_positions(count, problem.segment_count, true);
  if (role != Role::Bounds)
    return mixed_positions(count, role == Role::Order ? count : problem.table_rows, false);
  std::vector<std::int64_t> offsets = mixed_offsets(problem.segment_count, count);
  if (operand > problem.with_role(Role::Bounds)[0])
    offsets.erase(offsets.begin());  // the ends start at the second
  return offsets;
}

/// An operand's array in the contest. It is random, but for positions and the integers that a fused function
/// may refuse, such as targets, which are 0.
Contest::Array array_for(Device& device, const Problem& problem, std::size_t position,
                         const Placement& place) {
  const TensorOperand& operand = problem.operands[position];
  const int size = operand.spec.type.bytes();
  Contest::Array array{operand.spec.type, (place.offset + place.bytes) / size};
  const auto set_to = [&](const std::vector<std::byte>& bytes) {
    array.set = [&device, bytes](Argument to, Stream stream) {
      device.upload(std::bit_cast<void*>(to.bits), bytes.data(), bytes.size(), stream);
    };
    return array;
  };
  if (!problem.signature->errors().empty() && !operand.is_output() && operand.spec.type.is_integer())
    return set_to(std::vector<std::byte>(place.offset + place.bytes));
  if (!operand.holds_positions()) return array;

  const std::vector<std::int64_t> positions = positions_for(problem, position);
  const std::int64_t stride = strides_of(operand.spec)[0], origin = -span_of(operand.spec).begin;
  std::vector<std::byte> bytes(place.offset + place.bytes);
  for (std::int64_t i = 0; i < operand.spec.shape[0]; ++i)
    std::memcpy(&bytes[place.offset + (origin + i * stride) * size], &positions[i], size);
  return set_to(bytes);
}

Contest contest_for(Device& device, Request request, const Choice& choice) {
  request.options.into_output = false;  // or each run would add to the one before
  const Context& whole = choice.context();
  const DeviceInfo& info = device.info();
  // A request that is only tuned need not give its scalars.
  std::vector<double> ones(request.operation.scalars().size(), 1);
  if (const auto& fused = graph_of(request.operation).fused) {
    for (std::size_t i = 0; i < ones.size(); ++i) ones[i] = fused->shape.scalars[i].usual.value_or(1);
  }
  const auto sample = std::make_shared<Sample>(Sample{
      Problem(smaller_request(request, max_sample_bytes(info)), whole.problem.is_wide()), whole.misalignments,
      scalar_arguments(whole.problem, request.options.scalars.empty() ? ones : request.options.scalars)});
  const Problem& problem = sample->problem;
  const Context context{problem, info, whole.misalignments};

  Contest contest{.sample = shape_text(problem.operands[problem.layout.lead].spec.shape),
                  .workspace_bytes = workspace_limit(problem),
                  .max_kernels = info.target.is_gpu() ? max_gpu_kernels : max_cpu_kernels,
                  .elements_per_output = problem.layout.count() * problem.layout.repeats,
                  .wants_same_bits = choice.keeps_bits()};
  const Type accumulation = problem.signature->types().accumulation;
  if (accumulation.is_float() && accumulation.bytes() < 4) contest.tolerance = 0.1;
  for (std::size_t i = 0; i < problem.operands.size(); ++i) {
    const Placement& place =
        sample->placements.emplace_back(problem.operands[i].spec, whole.misalignments[i]);
    (problem.operands[i].is_output() ? contest.outputs : contest.inputs)
        .push_back(array_for(device, problem, i, place));
  }

  // A smaller sample may refuse a plan, or part two that have one order for the whole.
  std::vector<Plan> plans = choice.candidates(max_candidates);
  std::erase_if(plans, [&](const Plan& plan) { return !plan.serves(context); });
  if (plans.empty()) plans.push_back(inferred_plan(context));
  for (const Plan& plan : plans) {
    if (!choice.keeps_order() || plan.order(context) == plans[0].order(context))
      contest.candidates.push_back(candidate_for(device, sample, plan));
  }
  contest.baseline = candidate_for(device, sample, plans[0]);
  return contest;
}

}  // namespace

const char* tuning_objection(const Problem& problem) {
  if (problem.is_empty() || problem.layout.count() == 0 || problem.layout.outputs() == 0)
    return "there are no elements, and so nothing to tune";
  // Their words hide floats, which can neither be made at random nor compared with a tolerance.
  const bool has_states =
      !problem.with_role(Role::StatesIn).empty() || !problem.with_role(Role::StatesOut).empty();
  return has_states ? "unfinished states are not tuned" : nullptr;
}

std::optional<std::chrono::nanoseconds> time_before_tuning(const Strategy& strategy, const Context& context) {
  const Problem& problem = context.problem;
  const Target& target = context.device.target;
  if (!strategy.tunes() || target.backend == Backend::Interpreter || tuning_objection(problem) != nullptr)
    return std::nullopt;
  if (!target.is_gpu() && problem.is_small()) return std::nullopt;  // the call costs as much as the work
  const bool is_urgent = strategy.kind == Strategy::Kind::Fastest &&
                         (target.is_gpu() || problem.input_bytes() >= least_cpu_bytes);
  return is_urgent ? std::chrono::milliseconds(0) : tuning_cost;
}

Tuning tune_choice(Device& device, const Request& request, const Choice& choice, Stream stream) {
  return tune(device, choice.key(), [&] { return contest_for(device, request, choice); }, stream);
}

}  // namespace cubefold
