#include <cubefold/reduce/dense/fit.h>

#include <algorithm>
#include <bit>

namespace cubefold::dense {
namespace {

constexpr std::int64_t max_parts = 4096;
/// Bounds on one unit's tile and state, past which a kernel takes long to compile and cannot stay in
/// registers.
constexpr int max_tile_lanes = 4096;
constexpr int max_state_lanes = 1024;
/// From this length on, a GPU loses less by coming back for the end of each run than by masking every line.
constexpr int long_run = 512;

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
  if (problem.signature->state().size() > 4 || width > 4 || sticks_out) return 1;
  return std::clamp(4 / problem.element_bytes(), 1, plan.line);
}

}  // namespace

const Dim& line_dim(const Layout& layout, Lines lines) {
  return is_parallel(lines) ? layout.reduced[0] : layout.kept[0];
}
const Dim& other_dim(const Layout& layout, Lines lines) {
  return is_parallel(lines) ? layout.kept[0] : layout.reduced[0];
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

bool suits(const Problem& problem) { return problem.signature->has_state() && !problem.segments; }
const char* objection(const Problem& problem, const Target& target, const Plan& plan) {
  return Fit(problem, target, plan).objection;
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

Fit::Fit(const Problem& problem, const Target& target, const Plan& plan)
    : objection(shape_objection(problem.layout, target, plan)) {
  if (objection == nullptr && plan.merge == Merge::Atomic) objection = atomic_objection(problem, target);
  if (objection != nullptr) return;
  const Layout& layout = problem.layout;
  const Signature& signature = *problem.signature;
  const bool parallel = is_parallel(plan.lines);

  teams = {plan.team, plan.cube, target.plane_dim, parallel};
  if (is_packed(plan.lines)) width = static_cast<int>(other_dim(layout, plan.lines).extent);
  const std::int64_t inner_reduced = layout.reduced[0].extent;
  if (parallel && layout.reduced.size() > 1 && inner_reduced % plan.line != 0)
    (target.is_gpu() && inner_reduced >= long_run ? stops_short : sticks_out) = true;
  piece = piece_size(problem, target, plan, width, sticks_out);
  outputs_per_team = parallel ? width : plan.line;
  const std::int64_t inner_kept = layout.kept[0].extent;
  kept_lines = layout.outputs() / inner_kept * ceil_div(inner_kept, outputs_per_team);
  reduced_lines = layout.count() / (parallel ? plan.line : width);
  if (sticks_out || stops_short)
    reduced_lines = layout.count() / inner_reduced * (inner_reduced / plan.line + (sticks_out ? 1 : 0));
  const auto walked = std::span(layout.reduced).subspan(plan.lines == Lines::PackedRows ? 1 : 0);
  stays_in_run = walked.size() > 1 && !problem.is_small() &&
                 walked[0].extent % (std::int64_t{plan.team} * plan.loads * (parallel ? plan.line : 1)) == 0;

  std::int64_t places = kept_lines;
  if (const std::size_t across = outputs_innermost(problem); plan.group > 1 && across > 0) {
    std::int64_t rows = 1;
    for (const Dim& dim : std::span(layout.kept).subspan(across)) rows *= dim.extent;
    row_lines = kept_lines / rows;
    band = rows < 2 * std::int64_t{plan.group} ? rows : plan.group;
    places = row_lines * band * ceil_div(rows, band);
  }
  const int run = problem.segments ? 1 : plan.run;
  blocks = ceil_div(places, std::int64_t{teams.count()} * run);

  const std::int64_t team_tiles = ceil_div(reduced_lines, std::int64_t{plan.team} * plan.loads);
  const int state_bytes = signature.state_bytes() * outputs_per_team;
  if (plan.merge != Merge::None) {
    const std::int64_t room =
        static_cast<std::int64_t>(dense::workspace_limit(problem)) - workspace_padding(problem);
    const std::int64_t storable =
        plan.merge == Merge::Atomic ? plan.cubes : std::min(room / (kept_lines * state_bytes), max_parts);
    parts = std::max<std::int64_t>(1, std::min({plan.cubes / blocks, team_tiles, storable}));
  }
  tiles = ceil_div(team_tiles, parts);

  const int patch_lanes = plan.line * width;
  const int lanes = parallel ? piece * width : plan.line;
  // A hook that goes over its tile twice keeps it widened.
  const int held = signature.state().size() > 1
                       ? std::max(problem.element_bytes(), signature.types().accumulation.bytes())
                       : problem.element_bytes();
  const auto in_flight =
      static_cast<std::int64_t>(problem.reads) * plan.loads * std::max(4, patch_lanes * held);
  if (parts > 1)
    resident = resident_cubes(target, plan.cube, in_flight + std::int64_t{lanes} * signature.state_bytes());
  if (run > 1 && (plan.merge != Merge::None || teams.shared_states() > 0)) {
    objection =
        "a team that takes several lines of outputs is one unit or neighbours in a plane, and shares none";
  } else if (band > 1 && places > INT32_MAX / 2 && !problem.is_wide()) {
    objection = "its bands need 64-bit addressing";
  } else if (patch_lanes > max_lanes || run > 16 || patch_lanes * plan.loads * run > max_tile_lanes ||
             patch_lanes / lanes * plan.loads > TileShape::max_lines) {
    objection = "its tiles are too large";
  } else if (lanes > 1 && lanes * std::ssize(signature.state()) > max_state_lanes) {
    objection = "its lines are too long for this instruction's state";
  } else if (std::int64_t{teams.shared_states()} * state_bytes + workspace_padding(problem) + 16 >
             static_cast<std::int64_t>(target.shared_bytes)) {
    objection = "its teams need more shared memory than the device has";
  }
}

}  // namespace cubefold::dense
