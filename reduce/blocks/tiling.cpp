#include <cubefold/reduce/blocks/tiling.h>

#include <algorithm>
#include <numeric>

namespace cubefold {
namespace {

/// Past this, a unit's state cannot stay in registers.
constexpr int max_state_lanes = 1024;
/// From this length on, a GPU loses less by coming back for the end of each run than by masking every line.
constexpr int long_run = 512;

const char* shape_objection(const Layout& layout, const Target& target, const TileSizes& sizes) {
  if (const char* reason = sizes_objection(target, sizes)) return reason;
  if (sizes.team > sizes.cube) return "its team is larger than its cube";
  if (is_parallel(sizes.lines) && sizes.team > target.plane_dim && sizes.team < sizes.cube)
    return "with parallel lines, a team is at most a plane or else the whole cube";
  const std::int64_t width = other_dim(layout, sizes.lines).extent;
  return is_packed(sizes.lines) && (width < 2 || width > max_packed_width)
             ? "packed lines take rows of 2 to 32 elements"
             : nullptr;
}

LineEnd line_end(const Problem& problem, const Target& target, const TileSizes& sizes) {
  if (sizes.reach == Reach::Lines || sizes.line == 1) return LineEnd::Exact;
  const std::int64_t extent = line_dim(problem.layout, sizes.lines).extent;
  const bool divides = extent % sizes.line == 0;
  if (!is_parallel(sizes.lines)) return divides ? LineEnd::Exact : LineEnd::Masked;
  if (problem.layout.reduced.size() == 1)
    return divides && sizes.reach <= Reach::Rewrite && !sizes.is_general ? LineEnd::Exact : LineEnd::Tail;
  if (divides) return LineEnd::Exact;
  return target.is_gpu() && extent >= long_run && sizes.reach != Reach::Rewrite &&
                 !problem.signature->traits().ordered
             ? LineEnd::RunTails
             : LineEnd::Masked;
}

/// A GPU keeps one register's worth of narrow elements side by side, so that packed instructions apply, and
/// the CPU the whole line. A large state is kept just once, and masked lines are told apart element by
/// element.
int piece_size(const Problem& problem, const Target& target, const Tiling& tiling) {
  if (!is_parallel(tiling.lines) || problem.signature->traits().ordered) return 1;
  if (!target.is_gpu()) return tiling.line;
  if (tiling.reach == Reach::Rewrite)
    return 1;  // it works in f32, and short rows could not spare a `combine`
  if (problem.signature->has_large_state() || tiling.width > 4 || tiling.end == LineEnd::Masked) return 1;
  return std::clamp(4 / problem.element_bytes(), 1, tiling.line);
}

}  // namespace

const char* sizes_objection(const Target& target, const TileSizes& sizes) {
  if (!is_power_of_two(sizes.team) || !is_power_of_two(sizes.cube) || !is_power_of_two(sizes.line))
    return "its team, cube and line sizes must be powers of two";
  if (!target.is_gpu() && sizes.cube > 1) return "the CPU runs cubes of one unit";
  if (sizes.cube < target.plane_dim || sizes.cube > max_cube_dim)
    return "a cube has from one plane to 1024 units";
  return sizes.line > 256 || sizes.loads > TileShape::max_lines ? "its tiles are too large" : nullptr;
}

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

Tiling::Tiling(const Problem& problem, const Target& target, const TileSizes& sizes)
    : TileSizes(sizes),
      objection(shape_objection(problem.layout, target, sizes)),
      teams{team, cube, target.plane_dim, is_parallel(lines)} {
  if (problem.has_picks() && is_parallel(lines) && line > 1)
    objection = "elements that are picked are read one by one";
  if (objection != nullptr) return;
  const Layout& layout = problem.layout;
  const bool parallel = is_parallel(lines);
  end = line_end(problem, target, sizes);
  shape = {&line_dim(layout, lines), line, is_packed(lines) ? &other_dim(layout, lines) : nullptr,
           end == LineEnd::RunTails};
  if (is_packed(lines)) width = static_cast<int>(shape.whole->extent);
  piece = piece_size(problem, target, *this);
  lanes = parallel ? piece * width : line;
  outputs_per_team = parallel ? width : line;

  const std::int64_t inner_kept = layout.kept[0].extent;
  const std::int64_t inner = layout.reduced[0].extent;
  kept_lines = layout.outputs() / inner_kept * ceil_div(inner_kept, outputs_per_team);
  reduced_lines = parallel && layout.reduced.size() > 1
                      ? layout.count() / inner * (inner / line + (end == LineEnd::Masked ? 1 : 0))
                      : layout.count() / (parallel ? line : width);
  const auto walked = std::span(layout.reduced).subspan(lines == Lines::PackedRows ? 1 : 0);
  stays_in_run = walked.size() > 1 && !is_general && !problem.signature->traits().ordered &&
                 walked[0].extent % (std::int64_t{team} * loads * (parallel ? line : 1)) == 0;

  if (line * width > max_lanes || line * width * loads > max_tile_lanes ||
      line * width / lanes * loads > TileShape::max_lines) {
    objection = "its tiles are too large";
  } else if (lanes > 1 && lanes * std::ssize(problem.signature->state()) > max_state_lanes) {
    objection = "its lines are too long for this instruction's state";
  }
}

int resident_cubes(const Target& target, int cube, std::int64_t bytes) {
  if (!target.is_gpu() || bytes > 216) return 1;
  return std::max(1, (bytes <= 152 ? 1024 : 768) / cube);  // 64 or 80 registers
}

}  // namespace cubefold
