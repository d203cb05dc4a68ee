#include "bench/measure.h"

#include <cubefold/ir/fail.h>
#include <cubefold/reduce/explain.h>

#include "bench/arguments.h"
#include "bench/judge.h"
#include "bench/random.h"
#include "io/outputs.h"
#include "reference/threads.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace cubefold::bench {
namespace {

/// A sweep has many plans to get through.
constexpr std::size_t sweep_calls = 3;
/// More pruned plans make a lost winner likelier to be found, but some take a hundred times the best's time.
constexpr std::size_t pruned_in_sweep = 32;

/// Runs `action`, and records in the trial what it throws.
template <class Action>
void attempt(Trial& trial, const Action& action) {
  try {
    action();
  } catch (const std::exception& exception) {
    const auto* error = dynamic_cast<const Error*>(&exception);
    const bool skipped = error != nullptr && error->code() == ErrorCode::Unsupported;
    trial.verdict = skipped ? Verdict::Skipped : Verdict::Failed;
    trial.reason = exception.what();
  }
}

/// The position of the fastest trial that gave the right result, or of any if none did.
std::size_t fastest(const std::vector<Trial>& trials) {
  const auto rank = [](const Trial& trial) { return std::pair(trial.verdict, trial.microseconds); };
  return std::ranges::min_element(trials, {}, rank) - trials.begin();
}

void side_by_side(std::size_t count, const std::function<void(std::size_t)>& job) {
  const reference::Threads threads(std::numeric_limits<std::int64_t>::max());
  threads.for_ranges(static_cast<std::int64_t>(count), 1, [&](std::int64_t i, std::int64_t) { job(i); });
}

/// A reduction compiles on its first run, for the alignment that its inputs have.
Reduction run_once(Device& device, const Request& request, std::span<const void* const> inputs) {
  const Reduction reduction(device, request);
  const io::Outputs outputs(device, reduction.outputs());
  outputs.compute(reduction, inputs);
  device.synchronize();
  return reduction;
}

/// Compiles the trials' plans on every core. One that does not run has no reduction, and its trial says why.
std::vector<std::optional<Reduction>> compile_all(Device& device, const Case& benchmark,
                                                  std::span<const void* const> inputs,
                                                  std::span<Trial> trials) {
  std::vector<std::optional<Reduction>> reductions(trials.size());
  side_by_side(trials.size(), [&](std::size_t i) {
    attempt(trials[i],
            [&] { reductions[i] = run_once(device, request_of(benchmark, trials[i].plan), inputs); });
  });
  return reductions;
}

/// The candidates, then a sample of the plans that the cost model prunes.
std::vector<std::string> plans_to_sweep(const DeviceInfo& device, const Request& request) {
  Request of_any_order = request;
  of_any_order.options.strategy = "fastest";
  std::vector<std::string> plans = candidate_plans(device, of_any_order);
  std::vector<std::string> pruned = all_plans(device, request);
  std::erase_if(pruned, [&](const std::string& plan) { return std::ranges::count(plans, plan) > 0; });
  std::ranges::move(sample_plans(pruned, pruned_in_sweep, 0), std::back_inserter(plans));
  return plans;
}

/// Compiles the inferred plans on every core, where a run costs far less than a compilation. Cases with
/// inputs of their own are left out, and so are errors: each shows again when its case is measured.
void compile_ahead(Device& device, std::span<const Case> cases, Inputs& inputs) {
  std::vector<std::pair<const Case*, std::vector<const void*>>> runs;
  for (const Case& each : cases) {
    if (has_own_inputs(each)) continue;
    Trial ignored;
    attempt(ignored, [&] { runs.emplace_back(&each, inputs.find(each).device); });
  }
  side_by_side(runs.size(), [&](std::size_t i) {
    Trial ignored;
    attempt(ignored, [&] {
      const Case& each = *runs[i].first;
      run_once(device, request_of(each, "inferred"), Arguments(device, each, runs[i].second).addresses());
    });
  });
}

/// One case's data and right answer, which plans are tried on.
class Trials {
 public:
  Trials(Device& device, Timer& timer, const Case& benchmark, const std::vector<TensorSpec>& outputs,
         const Inputs::Addresses& inputs, std::int64_t most_checked)
      : device_(device),
        timer_(timer),
        case_(benchmark),
        arguments_(device, benchmark, inputs.device),
        outputs_(device, outputs),
        judge_(make_judge(benchmark, inputs, outputs, most_checked)) {}

  const Judge& judge() const { return judge_; }

  void run(const Reduction& reduction, std::size_t calls, Trial& trial) {
    outputs_.fill(0xDB);  // so that what an earlier plan wrote cannot pass for this one's
    trial.microseconds = timer_.time([&] { outputs_.compute(reduction, arguments_.addresses()); }, calls);
    if (const std::optional<std::string> wrong = mismatch()) {
      trial.verdict = Verdict::Wrong;
      trial.reason = *wrong;
    }
  }

  std::vector<Trial> sweep(const Request& request, const Trial& chosen) {
    std::vector<Trial> trials{chosen};
    for (std::string& plan : plans_to_sweep(device_.info(), request)) {
      if (plan != chosen.plan) trials.push_back({.plan = std::move(plan)});
    }
    auto reductions = compile_all(device_, case_, arguments_.addresses(), std::span(trials).subspan(1));
    reductions.emplace(reductions.begin());  // the chosen plan has been timed
    for (std::size_t i = 1; i < trials.size(); ++i) {
      if (reductions[i]) attempt(trials[i], [&] { run(*reductions[i], sweep_calls, trials[i]); });
    }
    // The least of many short timings is a lucky one, so the best is timed as the chosen plan was until it
    // stays best.
    for (std::size_t i = fastest(trials); reductions[i]; i = fastest(trials)) {
      attempt(trials[i], [&] { run(*reductions[i], default_calls, trials[i]); });
      reductions[i].reset();
    }
    return trials;
  }

 private:
  std::optional<std::string> mismatch() {
    io::Outputs::Contents contents = outputs_.read();
    if (contents == last_right_) return std::nullopt;
    std::optional<std::string> wrong = judge_.mismatch(contents);
    if (!wrong) last_right_ = std::move(contents);
    return wrong;
  }

  Device& device_;
  Timer& timer_;
  const Case& case_;
  Arguments arguments_;
  io::Outputs outputs_;
  Judge judge_;
  io::Outputs::Contents last_right_;  // many plans give the same bits, which are quicker to compare
};

/// The cases that the device can run.
std::vector<Case> runnable(Device& device, std::span<const Case> cases, const std::string& strategy) {
  std::vector<Case> kept;
  for (const Case& each : cases) {
    try {
      const Reduction validated(device, request_of(each, strategy));
      kept.push_back(each);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unsupported) fail(error.code(), "{}: {}", each.origin, error.what());
    }
  }
  return kept;
}

}  // namespace

std::vector<std::string> sample_plans(std::span<const std::string> plans, std::size_t count,
                                      std::uint64_t seed) {
  // Each plan waits an exponential time, whose mean grows with its rank, and the first to arrive are taken.
  constexpr double even_ranks = 10;
  std::vector<std::pair<double, std::size_t>> arrivals;
  for (std::size_t rank = 0; rank < plans.size(); ++rank) {
    const double wait = -std::log(uniform(random_bits(random_bits(seed) + rank)));
    arrivals.emplace_back(wait * (even_ranks + static_cast<double>(rank)), rank);
  }
  std::ranges::sort(arrivals);
  arrivals.resize(std::min(count, arrivals.size()));
  std::ranges::sort(arrivals, {}, [](const auto& arrival) { return arrival.second; });
  std::vector<std::string> sample;
  for (const auto& [wait, rank] : arrivals) sample.push_back(plans[rank]);
  return sample;
}

double limit_of(Timer& timer, const Case& benchmark, std::span<const TensorSpec> outputs) {
  const bool writes = scan_of(benchmark) || benchmark.keys || benchmark.gathered ||
                      request_of(benchmark, "").operation.is_fused();
  const std::size_t written = writes ? bytes_moved({}, outputs) : 0;
  return timer.limit(bytes_of(benchmark, outputs) - written, written);
}

const Trial* Measurement::best() const {
  const Trial* best = sweep.empty() ? nullptr : &sweep[fastest(sweep)];
  return best != nullptr && best->verdict == Verdict::Ok ? best : nullptr;
}

const Trial* Measurement::fault() const {
  if (chosen.is_fault()) return &chosen;
  for (const Trial& trial : sweep) {
    if (trial.is_fault()) return &trial;
  }
  return nullptr;
}

Bench::Bench(Device& device, std::span<const Case> cases, Settings settings)
    : device_(device),
      settings_(std::move(settings)),
      inputs_(device, runnable(device, cases, settings_.strategy)),
      timer_(device, settings_.cupti_library) {
  if (device.info().target.is_gpu() && settings_.strategy != "fastest")
    compile_ahead(device, runnable(device, cases, settings_.strategy), inputs_);
}

Measurement Bench::measure(const Case& benchmark) {
  Measurement measurement;
  attempt(measurement.chosen, [&] {
    const Request request = request_of(benchmark, settings_.strategy);
    const Reduction reduction(device_, request);
    measurement.chosen.plan = reduction.plan();
    measurement.bytes = bytes_of(benchmark, reduction.outputs());
    measurement.workspace_bytes = reduction.workspace_bytes();

    Trials trials(device_, timer_, benchmark, reduction.outputs(), inputs_.find(benchmark),
                  settings_.most_checked);
    measurement.unchecked = trials.judge().unchecked;
    measurement.is_sample = trials.judge().is_sample;
    // The limit goes first: its many launches bring the clocks back up after the wait for the reference.
    measurement.limit = limit_of(timer_, benchmark, reduction.outputs());
    trials.run(reduction, default_calls, measurement.chosen);
    measurement.chosen.plan = reduction.plan();  // the first run may have tuned
    if (settings_.sweep) measurement.sweep = trials.sweep(request, measurement.chosen);
  });
  return measurement;
}

std::vector<Trial> Bench::time_plans(const Case& benchmark, std::span<const std::string> plans) {
  std::vector<Trial> trials;
  for (const std::string& plan : plans) trials.push_back({.plan = plan});
  const Arguments arguments(device_, benchmark, inputs_.find(benchmark).device);
  const std::span<const void* const> inputs = arguments.addresses();
  const io::Outputs outputs(device_, Reduction(device_, request_of(benchmark, "inferred")).outputs());
  const auto reductions = compile_all(device_, benchmark, inputs, trials);
  for (std::size_t i = 0; i < trials.size(); ++i) {
    if (const std::optional<Reduction>& reduction = reductions[i])
      trials[i].microseconds = timer_.time([&] { outputs.compute(*reduction, inputs); });
  }
  return trials;
}

}  // namespace cubefold::bench
