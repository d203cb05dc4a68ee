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

/// Each array of states starts on 16 bytes.
std::int64_t workspace_padding(const Problem& problem) { return 16 * std::ssize(problem.signature->state()); }

const char* shape_objection(const Layout& layout, const Target& target, const Plan& plan) {
  if (plan.team > plan.cube) return "its team is larger than its cube";
  if (is_parallel(plan.lines) && plan.team > target.plane_dim && plan.team < plan.cube) {
    return "with parallel lines, a team is at most a plane or else the whole cube";
  }

  if (const std::int64_t width = other_dim(layout, plan.lines).extent;
      is_packed(plan.lines) && (width < 2 || width > max_packed_width)) {
    return "packed lines take rows of 2 to 16 elements";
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
int piece_size(const Problem& problem, const Target& target, const Plan& plan, int width) {
  if (!is_parallel(plan.lines)) return 1;
  if (!target.is_gpu()) return plan.line;
  const Layout& layout = problem.layout;
  const bool is_ragged = layout.reduced.size() > 1 && layout.reduced[0].extent % plan.line != 0;
  if (problem.signature->state().size() > 4 || width > 4 || is_ragged) return 1;
  return std::clamp(4 / problem.element_bytes(), 1, plan.line);
}

}  // namespace

const Dim& line_dim(const Layout& layout, Lines lines) {
  return is_parallel(lines) ? layout.reduced[0] : layout.kept[0];
}
const Dim& other_dim(const Layout& layout, Lines lines) {
  return is_parallel(lines) ? layout.kept[0] : layout.reduced[0];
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
  piece = piece_size(problem, target, plan, width);
  outputs_per_team = parallel ? width : plan.line;
  const std::int64_t inner_kept = layout.kept[0].extent;
  kept_lines = layout.outputs() / inner_kept * ceil_div(inner_kept, outputs_per_team);
  reduced_lines = layout.count() / (parallel ? plan.line : width);
  if (const std::int64_t run = layout.reduced[0].extent; parallel && layout.reduced.size() > 1)
    reduced_lines = layout.count() / run * ceil_div(run, plan.line);
  const int run = problem.segments ? 1 : plan.run;
  blocks = ceil_div(kept_lines, std::int64_t{teams.count()} * run);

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
  if (run > 1 && (plan.merge != Merge::None || teams.shared_states() > 0)) {
    objection =
        "a team that takes several lines of outputs is one unit or neighbours in a plane, and shares none";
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
