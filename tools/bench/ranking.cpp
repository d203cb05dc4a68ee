#include "bench/ranking.h"

#include <cubefold/reduce/routines/dense/search.h>

#include <algorithm>

namespace cubefold::bench {

Ranking::Ranking(const DeviceInfo& device, const TimedRequest& timed)
    : problem_(request_of(timed.request, "inferred")), context_{problem_, device} {
  const std::vector<View> inputs = inputs_of(timed.request);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    context_.misalignments[i] =
        static_cast<int>(inputs[i].offset * inputs[i].spec.type.bytes() % line_alignment);

  for (const bool is_broad : {false, true}) {
    std::vector<dense::DensePlan>& plans = is_broad ? others_ : usual_;
    for (const Plan& plan : candidates(context_, {.most = SIZE_MAX, .is_broad = is_broad, .prunes = false})) {
      const auto* dense = plan.as<dense::DensePlan>();
      if (dense != nullptr && !(is_broad && std::ranges::binary_search(usual_, *dense)))
        plans.push_back(*dense);
    }
    std::ranges::sort(plans);  // as the search breaks ties
    for (const dense::DensePlan& plan : plans) {
      if (const auto time = timed.microseconds.find(plan.name(device.target));
          time != timed.microseconds.end())
        timed_.push_back({plan, dense::Partition(problem_, device.target, plan), time->second, !is_broad});
    }
  }
}

std::vector<std::string> Ranking::plans(const Weights& weights, double slowest) const {
  const Target& target = context_.device.target;
  const auto named = std::bit_cast<dense::GpuWeights>(weights);
  std::vector<std::string> names;
  for (const std::vector<dense::DensePlan>* plans : {&usual_, &others_}) {
    std::vector<std::pair<double, dense::DensePlan>> ranked;
    for (const dense::DensePlan& plan : *plans)
      ranked.emplace_back(gpu_microseconds(context_, plan, dense::Partition(problem_, target, plan), named),
                          plan);
    std::ranges::sort(ranked);
    for (const auto& [estimate, plan] : ranked) {
      if (estimate <= slowest * ranked.front().first) names.push_back(plan.name(target));
    }
  }
  return names;
}

std::vector<Ranking::Outcome> Ranking::outcomes(const Weights& weights) const {
  const auto named = std::bit_cast<dense::GpuWeights>(weights);
  std::vector<Outcome> outcomes;
  outcomes.reserve(timed_.size());
  for (const auto& [plan, work, microseconds, is_usual] : timed_)
    outcomes.push_back({gpu_microseconds(context_, plan, work, named), microseconds, is_usual});
  return outcomes;
}

}  // namespace cubefold::bench
