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

  for (const Plan& plan : candidates(context_, {.most = SIZE_MAX, .prunes = false})) {
    if (const auto* dense = plan.as<dense::DensePlan>()) plans_.push_back(*dense);
  }
  std::ranges::sort(plans_);  // as the search breaks ties
  for (const dense::DensePlan& plan : plans_) {
    if (const auto time = timed.microseconds.find(plan.name(device.target)); time != timed.microseconds.end())
      timed_.push_back({plan, dense::Partition(problem_, device.target, plan), time->second});
  }
}

std::vector<std::string> Ranking::plans(const Weights& weights, double slowest) const {
  const Target& target = context_.device.target;
  const auto named = std::bit_cast<dense::GpuWeights>(weights);
  std::vector<std::pair<double, dense::DensePlan>> ranked;
  for (const dense::DensePlan& plan : plans_)
    ranked.emplace_back(gpu_microseconds(context_, plan, dense::Partition(problem_, target, plan), named),
                        plan);
  std::ranges::sort(ranked);
  std::vector<std::string> names;
  for (const auto& [estimate, plan] : ranked) {
    if (estimate <= slowest * ranked.front().first) names.push_back(plan.name(target));
  }
  return names;
}

std::vector<Ranking::Outcome> Ranking::outcomes(const Weights& weights) const {
  const auto named = std::bit_cast<dense::GpuWeights>(weights);
  std::vector<Outcome> outcomes;
  outcomes.reserve(timed_.size());
  for (const auto& [plan, work, microseconds] : timed_)
    outcomes.push_back({gpu_microseconds(context_, plan, work, named), microseconds});
  return outcomes;
}

}  // namespace cubefold::bench
