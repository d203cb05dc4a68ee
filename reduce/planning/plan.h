// A plan: the choices that turn a problem into kernels and launches. Internal; users know plans by name.
#pragma once

#include <cubefold/ir/target.h>

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace cubefold {

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr bool is_power_of_two(int n) { return n > 0 && (n & (n - 1)) == 0; }

/// dense/kernel.h describes the first, topk/kernels.h the next three, and segmented/kernels.h the last.
enum class Routine : std::uint8_t { Dense, Tournament, Select, Radix, Segments };

/// Which way a unit's line of elements runs.
enum class Lines : std::uint8_t {
  Parallel,       ///< Along the innermost reduced dimension.
  Perpendicular,  ///< Along the innermost kept one, so that each lane has its own output.
  PackedRows,     ///< Perpendicular, each lane bringing its whole short row: [N, 3] to [N].
  PackedColumns,  ///< Parallel, each lane bringing its whole short row: [N, 3] to [3].
};

constexpr bool is_parallel(Lines lines) { return lines == Lines::Parallel || lines == Lines::PackedColumns; }
constexpr bool is_packed(Lines lines) { return lines == Lines::PackedRows || lines == Lines::PackedColumns; }

/// How the states of cubes that share an output come together.
enum class Merge : std::uint8_t {
  None,      ///< No output is shared.
  Chained,   ///< In a second launch.
  LastCube,  ///< In the last cube to finish, which adds in the same order.
  Atomic,    ///< By atomic adds to the output, in any order.
};

/// Each routine reads the fields that its name shows.
struct Plan {
  Routine routine = Routine::Dense;
  Lines lines = Lines::Parallel;
  int team = 1;   ///< Units that share an output.
  int cube = 1;   ///< Units in a cube.
  int line = 1;   ///< Elements (short rows, if packed) in a line.
  int loads = 1;  ///< Lines that a unit has in flight.
  /// The height of a dense band, or a CPU's streams; neighbours that top-k or a window first looks at as one;
  /// or the longest segment that a unit takes alone.
  int group = 1;
  /// The lines of outputs that a dense team takes side by side. For segments, above 1: a unit's cells in a
  /// window.
  int run = 1;
  Merge merge = Merge::None;
  int cubes = 0;      ///< The reduced extent is split until the launch has up to this many cubes.
  bool wide = false;  ///< 64-bit addressing, even where 32 would do.

  friend auto operator<=>(const Plan&, const Plan&) = default;
};

/// As in "cube-parallel-t512-c512-v4-u4-s264-last". The first word says who owns an output on that target.
std::string plan_name(const Plan& plan, const Target& target);
/// Throws Invalid unless `name` has the form of a plan's.
Plan parse_plan(std::string_view name);

}  // namespace cubefold
