// The report as one JSON object, with a line for each case so that an interrupted run keeps its results.
#include "bench/report.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <utility>

namespace cubefold::bench {
namespace {

using Json = nlohmann::ordered_json;

std::string one_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json describe(const Trial& trial) {
  Json json{{"result", to_string(trial.verdict)}};
  if (!trial.plan.empty()) json["plan"] = trial.plan;
  if (!trial.reason.empty()) json["reason"] = trial.reason;
  if (trial.was_timed()) json["median_us"] = trial.microseconds;
  return json;
}

class JsonReport : public Report {
 public:
  explicit JsonReport(Settings settings) : settings_(std::move(settings)) {}

  std::string begin(const DeviceInfo& device) override {
    return fmt::format("{{\"device\":{},\"model\":{},\"driver\":{},\"timer\":\"{}\",\"cases\":[\n",
                       one_line(device.name), one_line(device.model), one_line(device.driver),
                       settings_.cupti_library ? "cupti" : "clock");
  }

  std::string row(const Case& benchmark, const Measurement& measurement) override {
    Json json{{"family", benchmark.family},
              {"op", benchmark.operation},
              {"dtype", to_string(benchmark.input.spec.type)},
              {"shape", benchmark.shape},
              {"view", benchmark.view},
              {"axes", benchmark.axes},
              {"param", benchmark.parameter}};
    json.update(describe(measurement.chosen));
    if (measurement.chosen.was_timed()) {
      json["bytes"] = measurement.bytes;
      json["workspace_bytes"] = measurement.workspace_bytes;
      json["limit_us"] = measurement.limit;
      json["ratio"] = measurement.chosen.microseconds / measurement.limit;
      json["unchecked"] = measurement.unchecked;
      json["sampled"] = measurement.is_sample;
    }
    if (const Trial* best = measurement.best()) json["best"] = describe(*best);
    for (const Trial& trial : measurement.sweep) json["plans"].push_back(describe(trial));
    return (std::exchange(first_, false) ? " " : ",") + one_line(json) + "\n";
  }

  std::string end(std::span<const Summary> families, const Summary& overall) override {
    Json by_family = Json::object();
    for (const Summary& family : families) by_family[family.family] = summarise(family);
    return fmt::format("],\"families\":{},\"overall\":{}}}\n", one_line(by_family),
                       one_line(summarise(overall)));
  }

 private:
  Json summarise(const Summary& summary) const {
    Json json{{"cases", summary.cases}};
    if (summary.cases > 0) json["ratio"] = summary.ratio;
    if (summary.cases > 0 && settings_.sweep) json["best_ratio"] = summary.best_ratio;
    return json;
  }

  Settings settings_;
  bool first_ = true;
};

}  // namespace

std::unique_ptr<Report> make_json(const Settings& settings) { return std::make_unique<JsonReport>(settings); }

}  // namespace cubefold::bench
