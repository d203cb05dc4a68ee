// The report as a table.
#include "bench/report.h"
#include "io/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace cubefold::bench {
namespace {

std::string describe_fault(const Trial& trial) {
  return io::printable(fmt::format("{}: {}", to_string(trial.verdict), trial.reason));
}

class Table : public Report {
 public:
  Table(std::span<const Case> cases, const Settings& settings) : settings_(settings) {
    for (const Case& each : cases) {
      family_width_ = std::max(family_width_, io::printable(each.family).size());
      case_width_ = std::max(case_width_, describe(each).size());
    }
  }

  std::string begin(const DeviceInfo& device) override {
    return fmt::format("{} ({}): the median of {} calls on a cold cache, by {}\n\n", device.name,
                       device.model, default_calls,
                       settings_.cupti_library ? "CUPTI" : "the device's clock") +
           label("family", "case") +
           fmt::format("{:>10} {:>10} {:>7} {:>6}  {:6} {}\n", "time us", "limit us", "GB/s", "ratio",
                       "result", settings_.sweep ? "best us  vs best  plan -> best plan" : "plan");
  }

  std::string row(const Case& benchmark, const Measurement& measurement) override {
    const Trial& chosen = measurement.chosen;
    std::string text = label(benchmark.family, describe(benchmark));
    if (!chosen.was_timed()) return text + describe_fault(chosen) + "\n";

    const double time = chosen.microseconds;
    text += fmt::format("{:10.1f} {:10.1f} {:7.1f} {:6.2f}  {:6} ", time, measurement.limit,
                        static_cast<double>(measurement.bytes) / time / 1000, time / measurement.limit,
                        to_string(chosen.verdict));
    if (const Trial* best = measurement.best()) {
      text += fmt::format("{:7.1f} {:8.2f}  {} -> {}", best->microseconds, time / best->microseconds,
                          chosen.plan, best->plan == chosen.plan ? "the same" : best->plan);
    } else {
      text += chosen.plan;
    }
    if (measurement.is_sample) text += "  (sampled)";
    if (measurement.unchecked > 0)
      text += fmt::format("  ({} results may be anything)", measurement.unchecked);
    for (const Trial& trial : measurement.sweep.empty() ? std::vector{chosen} : measurement.sweep) {
      if (trial.is_fault()) text += fmt::format("\n    {} {}", trial.plan, describe_fault(trial));
    }
    return text + "\n";
  }

  std::string end(std::span<const Summary> families, const Summary& overall) override {
    if (overall.cases == 0) return "";
    std::string text = "\nGeometric means of the time over the limit:\n";
    for (const Summary& family : families) text += summary_row(family);
    return text + summary_row(overall);
  }

 private:
  std::string label(std::string_view family, std::string_view description) const {
    return fmt::format("{:{}}  {:{}}  ", io::printable(family), family_width_, description, case_width_);
  }

  std::string summary_row(const Summary& summary) const {
    std::string text = fmt::format("{:{}}  {:.3f} over {:2} {}", io::printable(summary.family), family_width_,
                                   summary.ratio, summary.cases, summary.cases == 1 ? "case" : "cases");
    if (settings_.sweep)
      text += fmt::format(", and {:.3f} with the best plans: {:.3f} times theirs", summary.best_ratio,
                          summary.ratio / summary.best_ratio);
    return text + "\n";
  }

  Settings settings_;
  std::size_t family_width_ = std::string_view("overall").size();
  std::size_t case_width_ = 0;
};

}  // namespace

std::unique_ptr<Report> make_table(std::span<const Case> cases, const Settings& settings) {
  return std::make_unique<Table>(cases, settings);
}

}  // namespace cubefold::bench
