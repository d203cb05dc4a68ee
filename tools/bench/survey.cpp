#include "bench/survey.h"

#include <cubefold/ir/fail.h>

#include "bench/fit.h"
#include "bench/measure.h"
#include "bench/ranking.h"

#include <algorithm>
#include <chrono>

namespace cubefold::bench {
namespace {

/// The model's best few are always timed, since the choice lies among them.
constexpr std::size_t favourites = 6;
/// A plan that is estimated at more times the best than this is slow to time, and says little.
constexpr double slowest = 10;
/// Refitted weights prefer plans that have no time yet. Each further round leaves fewer of those.
constexpr int later_rounds = 2;

std::vector<TimedRequest> draw_requests(std::span<const Case> listed, const RandomCases& random) {
  std::vector<TimedRequest> requests;
  for (const Case& each : listed) {
    if (is_dense(each)) requests.push_back({Use::Listed, each});
  }
  int drawn = 0;
  for (const Case& each : parse_cases(random_cases(random), "the random requests"))
    requests.push_back({++drawn % 3 == 0 ? Use::HeldOut : Use::Fitted, each});
  return requests;
}

/// The favourites under those weights and a sample of the rest, up to `count` in all.
std::vector<std::string> spread(const DeviceInfo& device, const TimedRequest& timed, const Weights& weights,
                                std::size_t count, std::uint64_t seed) {
  std::vector<std::string> plans = Ranking(device, timed).plans(weights, slowest);
  const std::size_t first = std::min({favourites, count, plans.size()});
  std::vector<std::string> sample = sample_plans(std::span(plans).subspan(first), count - first, seed);
  plans.resize(first);
  std::ranges::move(sample, std::back_inserter(plans));
  return plans;
}

void add_times(Bench& bench, TimedRequest& timed, std::vector<std::string> plans) {
  std::erase_if(plans, [&](const std::string& plan) { return timed.microseconds.contains(plan); });
  for (const Trial& trial : bench.time_plans(timed.request, plans)) {
    if (trial.is_fault())
      fail(ErrorCode::Fault, "{} by {}: {}", describe(timed.request), trial.plan, trial.reason);
    if (trial.was_timed()) timed.microseconds[trial.plan] = trial.microseconds;
  }
}

}  // namespace

void measure_timings(Device& device, std::span<const Case> listed, const Survey& survey,
                     const std::function<void(const Timings&)>& keep) {
  const DeviceInfo& info = device.info();
  if (!info.target.is_gpu()) invalid("only a GPU's cost model is fitted, and {} is not a GPU", info.name);
  if (survey.plans < 2) invalid("--plans is {}: use 2 or more", survey.plans);
  if (survey.seconds < 1) invalid("--seconds is {}: use 1 or more", survey.seconds);
  std::vector<TimedRequest> requests = draw_requests(listed, survey.random);
  std::vector<Case> cases;
  for (const TimedRequest& timed : requests) cases.push_back(timed.request);
  Bench bench(device, cases, {.cupti_library = survey.cupti_library});

  Timings timings{info};
  const auto start = std::chrono::steady_clock::now();
  auto seed = static_cast<std::uint64_t>(survey.random.seed) << 32;
  for (TimedRequest& timed : requests) {
    add_times(bench, timed, spread(info, timed, built_in_weights, survey.plans, seed++));
    if (!timed.microseconds.empty()) timings.requests.push_back(timed);
    if (timings.requests.size() % 100 == 1)
      keep(timings);  // from the first, so that a bad path shows at once
    if (duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() - start).count() >=
        survey.seconds)
      break;
  }
  keep(timings);

  for (int round = 0; round < later_rounds; ++round) {
    const Weights refitted = fit(timings);
    for (TimedRequest& timed : timings.requests)
      add_times(bench, timed, spread(info, timed, refitted, favourites, 0));
    keep(timings);
  }
}

}  // namespace cubefold::bench
