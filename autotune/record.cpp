#include <cubefold/autotune/record.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>

namespace cubefold {
namespace {

using Json = nlohmann::ordered_json;
constexpr std::array<std::string_view, 4> status_names{"finalist", "dropped", "wrong", "failed"};

double rounded(double time) { return std::round(time * 1000) / 1000; }

Json json_of(const Standing& standing) {
  const std::optional<double> median = standing.median();
  Json json{{"name", standing.name},
            {"status", to_string(standing.status)},
            {"median_us", median ? Json(rounded(*median)) : Json()},
            {"times_us", Json::array()}};
  for (const double time : standing.microseconds) json["times_us"].push_back(rounded(time));
  if (!standing.reason.empty()) json["reason"] = standing.reason;
  return json;
}

bool is_time(double time) { return time >= 0 && time < 1e18; }

/// Readers count on this.
bool is_coherent(const Record& record) {
  const auto has_times = [](const Standing& each) { return std::ranges::all_of(each.microseconds, is_time); };
  const bool winner_leads = !record.candidates.empty() && record.candidates[0].name == record.winner;
  return (record.winner.empty() || winner_leads) && is_time(record.milliseconds) &&
         std::ranges::all_of(record.candidates, has_times);
}

}  // namespace

std::optional<double> Standing::median() const {
  if (microseconds.empty()) return std::nullopt;
  std::vector<double> sorted = microseconds;
  std::ranges::sort(sorted);
  return sorted[(sorted.size() - 1) / 2];
}

std::string_view to_string(Standing::Status status) {
  return status_names.at(static_cast<std::size_t>(status));
}

std::string to_json(const Record& record) {
  Json json{
      {"key", record.key},          {"version", record.version}, {"device", record.device},
      {"driver", record.driver},    {"sample", record.sample},   {"sample_bytes", record.sample_bytes},
      {"winner", record.winner},    {"kernels", record.kernels}, {"tuning_ms", rounded(record.milliseconds)},
      {"candidates", Json::array()}};
  for (const Standing& standing : record.candidates) json["candidates"].push_back(json_of(standing));
  if (!record.parallelism.empty()) json["parallelism"] = record.parallelism;
  if (!record.build.empty()) json["build"] = record.build;
  return json.dump(1, ' ', false, Json::error_handler_t::replace);
}

std::optional<Record> parse_record(std::string_view json) {
  if (json.size() > max_record_bytes) return std::nullopt;
  try {
    // Not the ordered kind, which searches its keys one by one and copies its values by recursion.
    const auto parsed = nlohmann::json::parse(json);
    if (!parsed.at("sample_bytes").is_number_unsigned()) return std::nullopt;
    Record record{.key = parsed.at("key"),
                  .version = parsed.at("version"),
                  .device = parsed.at("device"),
                  .driver = parsed.at("driver"),
                  .sample = parsed.at("sample"),
                  .sample_bytes = parsed.at("sample_bytes"),
                  .winner = parsed.at("winner"),
                  .kernels = parsed.at("kernels"),
                  .milliseconds = parsed.at("tuning_ms"),
                  .candidates = {},
                  .parallelism = parsed.value("parallelism", ""),
                  .build = parsed.value("build", "")};
    for (const nlohmann::json& each : parsed.at("candidates")) {
      const auto* status = std::ranges::find(status_names, each.at("status").get<std::string>());
      if (status == status_names.end()) return std::nullopt;
      record.candidates.push_back({each.at("name"),
                                   static_cast<Standing::Status>(status - status_names.begin()),
                                   each.value("reason", ""), each.at("times_us")});
    }
    return is_coherent(record) ? std::optional(std::move(record)) : std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace cubefold
