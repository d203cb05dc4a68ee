// How a top-k plan divides a problem's work, and whether it can. Internal.
#pragma once

#include <cubefold/reduce/routines/select/plan.h>

namespace cubefold::topk {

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
  void conclude(const Problem& problem, const Target& target, const char* reason);
  const char* size_tournament(const Problem& problem, const Target& target);
  const char* size_levels(const Problem& problem, int first_group);
  const char* size_gpu_select(const Problem& problem, const Target& target);
  const char* size_cpu_select(const Problem& problem, int longest_line);
  int capacity_up_to(std::int64_t most) const;
};

/// As in Family.
std::size_t workspace_limit(const Problem& problem);

}  // namespace cubefold::topk
