// cubefold fit
#include "bench/fit.h"

#include "cli/commands.h"
#include "io/files.h"

#include <fmt/format.h>

namespace cubefold::cli {
namespace {

void save(const std::string& path, const std::string& text) { io::write_files({{{path, {text}}}}); }

std::string summary(const bench::Timings& timings) {
  std::size_t plans = 0;
  for (const bench::TimedRequest& timed : timings.requests) plans += timed.microseconds.size();
  return fmt::format("{} plans of {} requests on {}", plans, timings.requests.size(),
                     printable(timings.device.model));
}

void measure(const FitCommand& command) {
  std::vector<bench::Case> listed;
  if (command.cases) listed = bench::parse_cases(io::read_text(*command.cases), *command.cases);
  bench::check_operations(listed);
  bench::measure_timings(choose_device(command.device), listed, command.survey,
                         [&](const bench::Timings& timings) {
                           save(command.timings, to_text(timings));
                           fmt::print(stderr, "saved {}\n", summary(timings));
                         });
}

std::string regret_row(const bench::Timings& timings, bench::Use use, const char* name,
                       const bench::Weights& weights) {
  const bench::Regret regret = bench::regret(timings, use, weights);
  if (regret.requests == 0) return "";
  return fmt::format("{:9} {:9} {:5} {:7.3f} {:7.3f} {:7.3f} {:8}\n",
                     bench::use_names.at(static_cast<std::size_t>(use)), name, regret.requests, regret.mean,
                     regret.percentile_95, regret.worst, regret.untimed);
}

}  // namespace

void execute(const FitCommand& command) {
  if (command.device) measure(command);
  const bench::Timings timings = bench::parse_timings(io::read_text(command.timings), command.timings);
  const bench::Weights refitted = bench::fit(timings);

  std::string report = fmt::format("The chosen plan's time over the best, from {}\n\n", summary(timings));
  report += "requests  weights   count    mean    95th   worst  untimed\n";
  for (const bench::Use use : {bench::Use::Fitted, bench::Use::Listed, bench::Use::HeldOut}) {
    report += regret_row(timings, use, "built-in", bench::built_in_weights);
    report += regret_row(timings, use, "refitted", refitted);
  }
  io::print(report);
  if (command.weights) save(*command.weights, bench::weights_header(refitted));
}

}  // namespace cubefold::cli
