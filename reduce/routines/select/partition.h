// How a top-k plan divides a problem's work, and whether it can. Internal.
#pragma once

#include <cubefold/reduce/planning/family.h>

namespace cubefold::topk {

struct Partition {
  Partition(const Problem& problem, const Target& target, const Plan& plan);

  /// Why the plan cannot serve, or null. If there is a reason, the rest means nothing.
  const char* objection = nullptr;

  std::int64_t rows = 0, extent = 0, k = 0;
  // As in Blueprint.
  int line = 1, chunk = 1, digit_bits = 8, capacity = 0, list = 0, guess_planes = 0;
  struct Level {
    std::int64_t size;
    int group;
  };
  std::vector<Level> levels;
  std::int64_t passes = 0, parts = 1, room = 0;

  std::int64_t shared_bytes = 0;
  std::int64_t workspace_bytes = 0;

 private:
  const char* fit_tournament(const Problem& problem, const Target& target, const Plan& plan);
  const char* fit_select(const Problem& problem, const Target& target, const Plan& plan);
  const char* fit_levels(const Problem& problem, const Plan& plan);
  const char* fit_skim(const Problem& problem, const Plan& plan);
  const char* fit_radix(const Problem& problem, const Plan& plan);
  int capacity_up_to(std::int64_t most) const;
};

// As in Family.
std::size_t workspace_limit(const Problem& problem);
Schedule schedule(const Problem& problem, const DeviceInfo& device, const Plan& plan,
                  const Misalignments& misalignments);

}  // namespace cubefold::topk
