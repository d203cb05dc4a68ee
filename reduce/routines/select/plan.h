// The plans of top-k's own routines, which kernels.h describes. Their sizes are as in TileSizes. Internal.
#pragma once

#include <cubefold/reduce/planning/family.h>

namespace cubefold::topk {

inline bool is_ranking(const Problem& problem) {
  return problem.signature->traits().ranks && !problem.segments;
}

/// For short rows on a GPU.
struct TournamentPlan {
  int cube = 1, line = 1;

  // As in Plan.
  static bool suits(const Problem& problem) { return is_ranking(problem); }
  std::string name(const Target& target) const;
  const char* objection(const Problem& problem, const Target& target) const;
  Schedule schedule(const Context& context) const;
  TournamentPlan plainest() const { return {cube}; }
};

/// For longer rows, and k up to a few thousand. A cube of one unit is a CPU's, which has a kernel of its own.
struct SelectPlan {
  int cube = 1, line = 1, loads = 1;
  int group =
      1;  ///< The neighbours whose best element stands for them on the first level, or 1 for no levels.

  // As in Plan.
  static bool suits(const Problem& problem) { return is_ranking(problem); }
  std::string name(const Target& target) const;
  const char* objection(const Problem& problem, const Target& target) const;
  Schedule schedule(const Context& context) const;
  SelectPlan plainest() const { return {.cube = cube, .group = group}; }
};

/// For any k.
struct RadixPlan {
  int cube = 1, line = 1, loads = 1;
  int cubes = 1;  ///< To spread over.

  // As in Plan.
  static bool suits(const Problem& problem) { return is_ranking(problem); }
  std::string name(const Target& target) const;
  const char* objection(const Problem& problem, const Target& target) const;
  Schedule schedule(const Context& context) const;
  RadixPlan plainest() const { return {.cube = cube, .cubes = cubes}; }
};

// As in Family.
std::vector<Estimate> search_gpu(const Context& context, const Search& search);
std::vector<Estimate> search_cpu(const Context& context, const Search& search);
std::vector<Plan> one_of_each_routine(const Problem& problem, const Target& target);

extern const Family family;

}  // namespace cubefold::topk
