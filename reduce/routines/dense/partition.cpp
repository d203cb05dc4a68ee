#include <cubefold/reduce/routines/dense/partition.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace cubefold::dense {
namespace {

constexpr std::int64_t max_parts = 4096;
/// Bounds on one unit's tile and state, past which a kernel takes long to compile and cannot stay in
/// registers.
constexpr int max_tile_lanes = 4096;
constexpr int max_state_lanes = 1024;
constexpr int max_run = 16;
/// From this length on, a GPU loses less by coming back for the end of each run than by masking every line.
constexpr int long_run = 512;
/// A walk of this length has a page for each of a few streams.
constexpr int long_walk_bytes = 16384;

/// Each array of states starts on 16 bytes.
std::int64_t workspace_padding(const Problem& problem) { return 16 * std::ssize(problem.signature->state()); }

const char* shape_objection(const Layout& layout, const Target& target, const Plan& plan) {
  if (plan.team > plan.cube) return "its team is larger than its cube";
  if (is_parallel(plan.lines) && plan.team > target.plane_dim && plan.team < plan.cube) {
    return "with parallel lines, a team is at most a plane or else the whole cube";
  }

  if (const std::int64_t width = other_dim(layout, plan.lines).extent;
      is_packed(plan.lines) && (width < 2 || width > max_packed_width)) {
    return "packed lines take rows of 2 to 32 elements";
  }
  return nullptr;
}

const char* atomic_objection(const Problem& problem, const Target& target) {
  const Signature& signature = *problem.signature;
  const Type output = problem.outputs()[0].type;
  if (!signature.traits().is_sum) return "only a sum can be added up by atomics";
  if (output != signature.state()[0] || output.bytes() < 4) {
    return "an atomic sum needs an output of the accumulation type, of 32 or 64 bits";
  }
  return output.is_float() && !target.float_atomics ? "this device has no atomic add for floats" : nullptr;
}

/// A GPU keeps one register's worth of narrow elements side by side, so that packed instructions apply, and
/// the CPU the whole line. A large state is kept just once, and ragged lines are told apart element by
/// element.
int piece_size(const Problem& problem, const Target& target, const Plan& plan, int width, bool sticks_out) {
  if (!is_parallel(plan.lines)) return 1;
  if (!target.is_gpu()) return plan.line;
  if (problem.signature->has_large_state() || width > 4 || sticks_out) return 1;
  return std::clamp(4 / problem.element_bytes(), 1, plan.line);
}

}  // namespace

const Dim& line_dim(const Layout& layout, Lines lines) {
  return is_parallel(lines) ? layout.reduced[0] : layout.kept[0];
}
const Dim& other_dim(const Layout& layout, Lines lines) {
  return is_parallel(lines) ? layout.kept[0] : layout.reduced[0];
}

int full_line(const Problem& problem, const Target& target, Lines lines) {
  const std::int64_t row = is_packed(lines) && target.is_gpu() ? other_dim(problem.layout, lines).extent : 1;
  return target.line_bytes / static_cast<int>(std::gcd(row * problem.element_bytes(), target.line_bytes));
}

std::size_t outputs_innermost(const Problem& problem) {
  const std::vector<Dim>& kept = problem.layout.kept;
  return std::ranges::min_element(kept, {},
                                  [&](const Dim& dim) { return std::abs(dim.strides[problem.inputs]); }) -
         kept.begin();
}

int resident_cubes(const Target& target, int cube, std::int64_t bytes) {
  if (!target.is_gpu() || bytes > 216) return 1;
  return std::max(1, (bytes <= 152 ? 1024 : 768) / cube);  // 64 or 80 registers
}

/// Plans split no further than this allows.
std::size_t workspace_limit(const Problem& problem) {
  if (problem.layout.count() < 2) return 0;
  const std::int64_t allowance = problem.input_bytes() / 64 + (1 << 19);
  const std::int64_t one_part = problem.layout.outputs() * problem.signature->state_bytes();
  if (2 * one_part > allowance) return 0;
  // Twice, since lines may stick out of the outputs.
  return std::min(allowance, 2 * one_part * std::min(problem.layout.count(), max_parts)) +
         workspace_padding(problem);
}

Partition::Partition(const Problem& problem, const Target& target, const Plan& plan)
    : objection(shape_objection(problem.layout, target, plan)) {
  if (objection == nullptr && plan.merge == Merge::Atomic) objection = atomic_objection(problem, target);
  if (objection != nullptr) return;
  teams = {plan.team, plan.cube, target.plane_dim, is_parallel(plan.lines)};
  run = problem.segments ? 1 : plan.run;
  fit_lines(problem, target, plan);
  const std::int64_t places = fit_bands(problem, plan);
  blocks = ceil_div(places, std::int64_t{teams.count()} * run);
  fit_split(problem, target, plan);
  if (!target.is_gpu() && plan.group > 1 && band == 1 && !problem.segments) fit_streams(problem, plan);
  objection = band > 1 && places > INT32_MAX / 2 && !problem.is_wide()
                  ? "its bands need 64-bit addressing"
                  : size_objection(problem, target, plan);
}

void Partition::fit_lines(const Problem& problem, const Target& target, const Plan& plan) {
  const Layout& layout = problem.layout;
  const bool parallel = is_parallel(plan.lines);
  if (is_packed(plan.lines)) width = static_cast<int>(other_dim(layout, plan.lines).extent);
  outputs_per_team = parallel ? width : plan.line;
  const std::int64_t inner_kept = layout.kept[0].extent;
  kept_lines = layout.outputs() / inner_kept * ceil_div(inner_kept, outputs_per_team);

  const std::int64_t inner = layout.reduced[0].extent;
  reduced_lines = layout.count() / (parallel ? plan.line : width);
  if (parallel && layout.reduced.size() > 1 && inner % plan.line != 0) {
    stops_short = target.is_gpu() && inner >= long_run;
    sticks_out = !stops_short;
    reduced_lines = layout.count() / inner * (inner / plan.line + (sticks_out ? 1 : 0));
  }
  piece = piece_size(problem, target, plan, width, sticks_out);
  lanes = parallel ? piece * width : plan.line;
  const auto walked = std::span(layout.reduced).subspan(plan.lines == Lines::PackedRows ? 1 : 0);
  stays_in_run = walked.size() > 1 && !problem.is_small() &&
                 walked[0].extent % (std::int64_t{plan.team} * plan.loads * (parallel ? plan.line : 1)) == 0;
}

/// Gives the teams that it takes to cover the outputs, of which the last band may leave some idle.
std::int64_t Partition::fit_bands(const Problem& problem, const Plan& plan) {
  const std::size_t across = outputs_innermost(problem);
  if (plan.group == 1 || across == 0) return kept_lines;
  std::int64_t rows = 1;
  for (const Dim& dim : std::span(problem.layout.kept).subspan(across)) rows *= dim.extent;
  row_lines = kept_lines / rows;
  band = rows < 2 * std::int64_t{plan.group} ? rows : plan.group;
  return row_lines * band * ceil_div(rows, band);
}

void Partition::fit_split(const Problem& problem, const Target& target, const Plan& plan) {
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
  const auto in_flight =
      static_cast<std::int64_t>(problem.reads) * plan.loads * std::max(4, plan.line * width * held);
  resident = resident_cubes(target, plan.cube, in_flight + std::int64_t{lanes} * signature.state_bytes());
}

void Partition::fit_streams(const Problem& problem, const Plan& plan) {
  const std::int64_t cube_bytes = problem.layout.count() * outputs_per_team * run * problem.element_bytes();
  const bool of_tiles =
      is_parallel(plan.lines) && (parts > 1 || blocks < plan.group || cube_bytes >= long_walk_bytes);
  std::int64_t length = (of_tiles ? reduced_lines / plan.loads : blocks) / plan.group;
  length -= length / 251;  // streams that lie a large power of two apart crowd the same banks
  if (length > 0 && !(of_tiles && problem.signature->uses_index())) streams = {plan.group, of_tiles, length};
}

const char* Partition::size_objection(const Problem& problem, const Target& target, const Plan& plan) const {
  const Signature& signature = *problem.signature;
  if (run > 1 && (plan.merge != Merge::None || teams.shared_states() > 0))
    return "a team that takes several lines of outputs is one unit or neighbours in a plane, and shares none";
  const int patch_lanes = plan.line * width;
  if (patch_lanes > max_lanes || run > max_run || patch_lanes * plan.loads * run > max_tile_lanes ||
      patch_lanes / lanes * plan.loads > TileShape::max_lines) {
    return "its tiles are too large";
  }
  if (lanes > 1 && lanes * std::ssize(signature.state()) > max_state_lanes)
    return "its lines are too long for this instruction's state";
  const std::int64_t shared =
      std::int64_t{teams.shared_states()} * outputs_per_team * signature.state_bytes();
  return std::cmp_greater(shared + workspace_padding(problem) + 16, target.shared_bytes)
             ? "its teams need more shared memory than the device has"
             : nullptr;
}

}  // namespace cubefold::dense
