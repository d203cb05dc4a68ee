// The plans of top-k's own routines, and how they divide a problem's work. Their sizes are as in TileSizes,
// and their functions as in Plan. kernels.h describes the routines. Internal.
#pragma once

#include <cubefold/reduce/planning/family.h>

#include <fmt/format.h>

namespace cubefold::topk {

inline bool is_ranking(const Problem& problem) {
  return problem.signature->traits().ranks && !problem.segments;
}

/// For short rows on a GPU.
struct TournamentPlan {
  int cube = 1, line = 1;

  static constexpr auto suits = is_ranking;
  std::string name(const Target& /*target*/) const { return fmt::format("tournament-c{}-v{}", cube, line); }
  Schedule schedule(const Context& context) const;
  TournamentPlan plainest() const { return {cube}; }
};

/// For longer rows, and k up to a few thousand. A cube of one unit is a CPU's, which has a kernel of its own.
struct SelectPlan {
  int cube = 1, line = 1, loads = 1;
  int group =
      1;  ///< The neighbours whose best element stands for them on the first level, or 1 for no levels.

  static constexpr auto suits = is_ranking;
  std::string name(const Target& /*target*/) const {
    return fmt::format("select-c{}-v{}-u{}-g{}", cube, line, loads, group);
  }
  Schedule schedule(const Context& context) const;
  SelectPlan plainest() const { return {.cube = cube, .group = group}; }
};

/// For any k.
struct RadixPlan {
  int cube = 1, line = 1, loads = 1;
  int cubes = 1;  ///< To spread over.

  static constexpr auto suits = is_ranking;
  std::string name(const Target& /*target*/) const {
    return fmt::format("radix-c{}-v{}-u{}-s{}", cube, line, loads, cubes);
  }
  Schedule schedule(const Context& context) const;
  RadixPlan plainest() const { return {.cube = cube, .cubes = cubes}; }
};

struct Partition {
  Partition(const Problem& problem, const Target& target, const TournamentPlan& plan);
  Partition(const Problem& problem, const Target& target, const SelectPlan& plan);
  Partition(const Problem& problem, const Target& target, const RadixPlan& plan);

  /// Why the plan cannot serve, or null. If there is a reason, the rest means nothing.
  const char* objection = nullptr;

  std::int64_t rows = 0, extent = 0, k = 0;
  // As in Blueprint.
  int cube = 1, line = 1, loads = 1;
  int chunk = 1, digit_bits = 8, capacity = 0, list = 0, guess_planes = 0;
  struct Level {
    std::int64_t size;
    int group;
  };
  std::vector<Level> levels;
  std::int64_t passes = 0, parts = 1, room = 0;

  std::int64_t shared_bytes = 0;
  std::int64_t workspace_bytes = 0;

 private:
  Partition(const Problem& problem, const Target& target, const TileSizes& sizes, int longest_line);
  const char* size_objection(const Problem& problem, const Target& target) const;
  const char* size_tournament(const Problem& problem, const Target& target);
  const char* size_levels(const Problem& problem, int first_group);
  const char* size_gpu_select(const Problem& problem, const Target& target);
  const char* size_cpu_select(const Problem& problem, const Target& target, int longest_line);
  int capacity_up_to(std::int64_t most) const;
};

/// As in Family.
std::size_t workspace_limit(const Problem& problem);

template <class Typed>
const char* objection_to(const Typed& plan, const Problem& problem, const Target& target) {
  return Partition(problem, target, plan).objection;
}

extern const Family family;

}  // namespace cubefold::topk
