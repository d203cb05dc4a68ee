// The plans for segments. kernels.h describes the routine. Internal.
#pragma once

#include <cubefold/reduce/planning/family.h>

namespace cubefold::segmented {

/// A plane takes its segments one by one, or gives short ones to its units and to small teams.
struct TeamsPlan {
  Lines lines = Lines::Parallel;
  int team = 1;                       ///< The units that take a segment of middling length.
  int cube = 1, line = 1, loads = 1;  ///< As in TileSizes.
  int tiny = 1;                       ///< The longest segment that a unit takes alone.
  int cubes = 1;                      ///< To spread over.

  // As in Plan.
  static bool suits(const Problem& problem) { return problem.segments.has_value(); }
  std::string name(const Target& target) const;
  const char* objection(const Problem& problem, const Target& target) const;
  Schedule schedule(const Context& context) const;
  TeamsPlan plainest() const { return {lines, team, cube, 1, 1, tiny, cubes}; }
};

/// A plane reads windows of cells whatever the segments, and scans them. window.h has the method.
struct WindowsPlan {
  Lines lines = Lines::Parallel;
  int cube = 1, line = 1, loads = 1;  ///< As in TileSizes.
  int cell = 1;                       ///< Its elements: 1, or whole lines.
  int run = 2;                        ///< The cells that a unit takes of a window.
  int cubes = 1;

  // As in Plan.
  static bool suits(const Problem& problem) { return problem.segments.has_value(); }
  std::string name(const Target& target) const;
  const char* objection(const Problem& problem, const Target& target) const;
  Schedule schedule(const Context& context) const;
  TeamsPlan plainest() const { return {lines, 8, cube, 1, 1, cell, cubes}; }
};

// As in Family.
std::vector<Estimate> search_gpu(const Context& context, const Search& search);
std::vector<Estimate> search_cpu(const Context& context, const Search& search);
std::vector<Plan> one_of_each_routine(const Problem& problem, const Target& target);

extern const Family family;

}  // namespace cubefold::segmented
