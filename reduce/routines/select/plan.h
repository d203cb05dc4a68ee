// The plans of top-k's own routines, and how they divide a problem's work. Their sizes are as in TileSizes,
// and their functions as in Plan. kernels.h describes the routines. Internal.
#pragma once

#include <cubefold/reduce/planning/family.h>
#include <cubefold/reduce/routines/select/kernels.h>

#include <fmt/format.h>

namespace cubefold::topk {

inline bool is_ranking(const Problem& problem) {
  return problem.signature->traits().ranks && problem.pattern() == Pattern::Reduce;
}

/// For short rows on a GPU.
struct TournamentPlan {
  int cube = 1, line = 1;

  std::string name(const Target& /*target*/) const { return fmt::format("tournament-c{}-v{}", cube, line); }
  Schedule schedule(const Context& context) const;
};

/// For longer rows, and k up to a few thousand. A cube of one unit is a CPU's, which has a kernel of its own.
struct SelectPlan {
  int cube = 1, line = 1, loads = 1;
  int group =
      1;  ///< The neighbours whose best element stands for them on the first level, or 1 for no levels.

  std::string name(const Target& /*target*/) const {
    return fmt::format("select-c{}-v{}-u{}-g{}", cube, line, loads, group);
  }
  Schedule schedule(const Context& context) const;
};

/// For any k.
struct RadixPlan {
  int cube = 1, line = 1, loads = 1;
  int cubes = 1;  ///< To spread over.

  std::string name(const Target& /*target*/) const {
    return fmt::format("radix-c{}-v{}-u{}-s{}", cube, line, loads, cubes);
  }
  Schedule schedule(const Context& context) const;
};

struct Partition : Sizes {
  Partition(const Problem& problem, const Target& target, const TournamentPlan& plan);
  Partition(const Problem& problem, const Target& target, const SelectPlan& plan);
  Partition(const Problem& problem, const Target& target, const RadixPlan& plan);

  /// Why the plan cannot serve, or null. If there is a reason, the rest means nothing.
  const char* objection = nullptr;

  std::int64_t rows = 0, extent = 0, k = 0;
  int guess_planes = 0;  ///< As in Blueprint.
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
  return is_ranking(problem) ? Partition(problem, target, plan).objection : wrong_routine;
}

extern const Family family;

}  // namespace cubefold::topk
