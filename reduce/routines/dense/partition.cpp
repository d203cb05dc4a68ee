#include <cubefold/reduce/blocks/atomics.h>
#include <cubefold/reduce/routines/dense/order.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace cubefold::dense {
namespace {

constexpr std::int64_t max_parts = 4096;
constexpr int max_run = 16;
/// A walk of this length has a page for each of a few streams.
constexpr int long_walk_bytes = 16384;

/// Each array of states starts on 16 bytes.
std::int64_t workspace_padding(const Problem& problem) { return 16 * std::ssize(problem.signature->state()); }

}  // namespace

std::size_t outputs_innermost(const Problem& problem) {
  const std::vector<Dim>& kept = problem.layout.kept;
  return std::ranges::min_element(
             kept, {}, [&](const Dim& dim) { return std::abs(dim.strides[problem.first_output()]); }) -
         kept.begin();
}

/// Plans split no further than this allows.
std::size_t workspace_limit(const Problem& problem) {
  if (problem.layout.count() < 2) return 0;
  const std::int64_t allowance = problem.input_bytes() / 64 + (1 << 19);
  const std::int64_t one_part = problem.layout.outputs() * problem.signature->state_bytes();
  // Twice, since lines may stick out of the outputs.
  if (problem.is_batch_invariant) {
    const std::int64_t parts = batch_invariant_parts(problem);
    return parts > 1 ? 2 * one_part * parts + workspace_padding(problem) : 0;
  }
  if (2 * one_part > allowance) return 0;
  return std::min(allowance, 2 * one_part * std::min(problem.layout.count(), max_parts)) +
         workspace_padding(problem);
}

Partition::Partition(const Problem& problem, const Target& target, const DensePlan& plan)
    : Tiling(problem, target, plan.sizes()) {
  if (objection == nullptr && plan.merge == Merge::Atomic) objection = atomic_objection(problem, target);
  if (objection != nullptr) return;
  const std::int64_t places = divide_into_bands(problem, plan);
  blocks = ceil_div(places, std::int64_t{teams.count()} * plan.run);
  divide_into_parts(problem, target, plan);
  if (plan.interleave > 1 && band == 1 && !target.is_gpu()) divide_into_streams(problem, plan);
  objection = band > 1 && places > INT32_MAX / 2 && !problem.is_wide()
                  ? "its bands need 64-bit addressing"
                  : size_objection(problem, target, plan);
}

/// Gives the teams that it takes to cover the outputs, of which the last band may leave some idle.
std::int64_t Partition::divide_into_bands(const Problem& problem, const DensePlan& plan) {
  const std::size_t across = outputs_innermost(problem);
  if (plan.interleave == 1 || across == 0) return kept_lines;
  std::int64_t rows = 1;
  for (const Dim& dim : std::span(problem.layout.kept).subspan(across)) rows *= dim.extent;
  row_lines = kept_lines / rows;
  band = rows < 2 * std::int64_t{plan.interleave} ? rows : plan.interleave;
  return row_lines * band * ceil_div(rows, band);
}

void Partition::divide_into_parts(const Problem& problem, const Target& target, const DensePlan& plan) {
  const Signature& signature = *problem.signature;
  const std::int64_t team_tiles = ceil_div(reduced_lines, std::int64_t{plan.team} * plan.loads);
  if (plan.merge != Merge::None) {
    const std::int64_t room =
        static_cast<std::int64_t>(dense::workspace_limit(problem)) - workspace_padding(problem);
    const std::int64_t one_part = kept_lines * outputs_per_team * signature.state_bytes();
    const std::int64_t storable =
        plan.merge == Merge::Atomic ? plan.cubes : std::min(room / one_part, max_parts);
    parts = std::max<std::int64_t>(1, std::min({plan.cubes / blocks, team_tiles, storable}));
  }
  tiles = ceil_div(team_tiles, parts);
  if (parts == 1) return;

  // A hook that goes over its tile twice keeps it widened.
  const int size = problem.element_bytes();
  const int held =
      signature.state().size() > 1 ? std::max(size, signature.types().accumulation.bytes()) : size;
  const auto in_flight = problem.reduced_inputs() * plan.loads * std::max(4, plan.line * width * held);
  resident = resident_cubes(target, plan.cube, in_flight + std::int64_t{lanes} * signature.state_bytes());
}

void Partition::divide_into_streams(const Problem& problem, const DensePlan& plan) {
  const std::int64_t cube_bytes =
      problem.layout.count() * outputs_per_team * plan.run * problem.element_bytes();
  const bool of_tiles =
      is_parallel(plan.lines) && (parts > 1 || blocks < plan.interleave || cube_bytes >= long_walk_bytes);
  std::int64_t length = (of_tiles ? reduced_lines / plan.loads : blocks) / plan.interleave;
  length -= length / 251;  // streams that lie a large power of two apart crowd the same banks
  if (length > 0 && !(of_tiles && problem.signature->uses_index()))
    streams = {plan.interleave, of_tiles, length};
}

const char* Partition::size_objection(const Problem& problem, const Target& target,
                                      const DensePlan& plan) const {
  const Signature& signature = *problem.signature;
  if (plan.run > 1 && (plan.merge != Merge::None || teams.shared_states() > 0))
    return "a team that takes several lines of outputs is one unit or neighbours in a plane, and shares none";
  if (plan.run > max_run || line * width * loads * plan.run > max_tile_lanes)
    return "its tiles are too large";
  const std::int64_t shared =
      std::int64_t{teams.shared_states()} * outputs_per_team * signature.state_bytes();
  return std::cmp_greater(shared + workspace_padding(problem) + 16, target.shared_bytes)
             ? "its teams need more shared memory than the device has"
             : nullptr;
}

}  // namespace cubefold::dense
