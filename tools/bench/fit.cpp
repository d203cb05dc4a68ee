#include "bench/fit.h"

#include <cubefold/ir/fail.h>

#include "bench/ranking.h"
#include "io/text.h"
#include "reference/threads.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <numeric>
#include <ranges>

namespace cubefold::bench {
namespace {

using Outcome = Ranking::Outcome;

/// Estimates this close, as a share of the least, are about as likely to be chosen. Less follows the regret
/// more closely, and its noise too.
constexpr double softness = 0.02;
/// The price of regret among all plans, where the model only orders what a tuner will time.
constexpr double others_price = 0.3;
/// The price of errors in the estimates themselves. They must stay near real times, since they also prune
/// plans and are compared with those of top-k's routines.
constexpr double error_price = 0.05;
/// The price of moving a weight, which keeps in place those that the timings say little about. It
/// levels off, so that a weight that is far out can come back.
constexpr double move_price = 0.0002;
/// The factors by which the search moves a weight, in turn.
constexpr std::array steps{4.0, 4.0, 2.0, 2.0, 2.0, 1.5, 1.5, 1.5, 1.2, 1.2, 1.2, 1.1, 1.1};

double square(double x) { return x * x; }

/// The regret changes only when two plans change places, which gives a search no slope. This is the logarithm
/// of the regret to expect if plans are drawn by a softmin of their estimates.
double soft_regret(std::span<const Outcome> outcomes) {
  const double least = std::ranges::min(outcomes, {}, &Outcome::estimated).estimated;
  const double best = std::ranges::min(outcomes, {}, &Outcome::measured).measured;
  double sum = 0, all_odds = 0;
  for (const auto& [estimated, measured, is_usual] : outcomes) {
    const double odds = std::exp((1 - estimated / least) / softness);
    sum += odds * std::log(measured / best);
    all_odds += odds;
  }
  return sum / all_odds;
}

double squared_error(std::span<const Outcome> outcomes) {
  double sum = 0;
  for (const auto& [estimated, measured, is_usual] : outcomes) sum += square(std::log(estimated / measured));
  return sum / static_cast<double>(outcomes.size());
}

/// What the search makes least.
class Loss {
 public:
  Loss(const Timings& timings, const Weights& start) : start_(start) {
    for (const TimedRequest& timed : timings.requests) {
      if (timed.use == Use::HeldOut) continue;
      if (rankings_.emplace_back(timings.device, timed).outcomes(start).empty()) rankings_.pop_back();
    }
    if (rankings_.empty()) invalid("the timings have no request to fit");
  }

  double operator()(const Weights& weights) const {
    std::vector<double> losses(rankings_.size());
    threads_.for_ranges(std::ssize(losses), 1, [&](std::int64_t i, std::int64_t) {
      const std::vector<Outcome> outcomes = rankings_[i].outcomes(weights);
      const std::span usual(outcomes.begin(), std::ranges::find(outcomes, false, &Outcome::is_usual));
      losses[i] = (usual.empty() ? 0 : soft_regret(usual)) + others_price * soft_regret(outcomes) +
                  error_price * squared_error(outcomes);
    });
    double loss = std::accumulate(losses.begin(), losses.end(), 0.0) / static_cast<double>(losses.size());
    for (std::size_t i = 0; i < weights.size(); ++i)
      loss += move_price * std::log1p(square(std::log(weights[i] / start_[i])));
    return loss;
  }

 private:
  Weights start_;
  std::deque<Ranking> rankings_;
  reference::Threads threads_{std::numeric_limits<std::int64_t>::max()};
};

/// The header shows two digits, so the search tries only what it can show.
double rounded(double weight) { return io::parse_real(fmt::format("{:.2g}", weight), "a weight"); }

}  // namespace

Regret regret(const Timings& timings, Use use, const Weights& weights) {
  Regret all;
  std::vector<double> each;
  double logarithms = 0;
  for (const TimedRequest& timed : timings.requests) {
    if (timed.use != use) continue;
    const std::vector<std::string> plans =
        Ranking(timings.device, timed).plans(weights, std::numeric_limits<double>::infinity());
    const auto chosen = std::ranges::find_if(
        plans, [&](const std::string& plan) { return timed.microseconds.contains(plan); });
    if (chosen == plans.end())
      invalid("the search gives none of the plans timed for {}", describe(timed.request));
    if (chosen != plans.begin()) ++all.untimed;
    const double best = std::ranges::min(std::views::values(timed.microseconds));
    logarithms += std::log(each.emplace_back(timed.microseconds.at(*chosen) / best));
  }
  if (each.empty()) return all;
  std::ranges::sort(each);
  all.requests = each.size();
  all.mean = std::exp(logarithms / static_cast<double>(each.size()));
  all.percentile_95 = each[(each.size() * 95 + 99) / 100 - 1];
  all.worst = each.back();
  return all;
}

// A coordinate search: each weight in turn is multiplied or divided by the step for as long as that helps.
Weights fit(const Timings& timings, const Weights& start) {
  const Loss loss(timings, start);
  Weights best = start;
  double least = loss(best);
  const auto try_scaling = [&](std::size_t i, double factor) {
    Weights moved = best;
    moved[i] = rounded(best[i] * factor);
    const double moved_loss = loss(moved);
    if (!(moved_loss < least)) return false;
    best = moved;
    least = moved_loss;
    return true;
  };
  for (const double step : steps) {
    for (std::size_t i = 0; i < best.size(); ++i) {
      const double factor = try_scaling(i, step) ? step : 1 / step;
      while (try_scaling(i, factor)) {
      }
    }
  }
  return best;
}

}  // namespace cubefold::bench
