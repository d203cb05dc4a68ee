// What `tune` found, as a table and as JSON.
#include <cubefold/reduce/api/inspect/bound.h>
#include <cubefold/reduce/api/inspect/sources.h>
#include <cubefold/reduce/inspect.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace cubefold {
namespace {

using Json = nlohmann::ordered_json;

/// A line that is worth a reader's look.
struct CostlyLine {
  Origin origin;
  double share;  ///< Of all the arithmetic.
  std::string text;
};

std::vector<CostlyLine> costliest_lines(const Evidence& evidence, const SourceLines& source_lines) {
  constexpr std::size_t most = 5;
  constexpr double least_share = 0.005;
  Sources sources(source_lines);
  std::vector<CostlyLine> lines;
  for (const auto& [origin, operations] : evidence.work) {
    const double share = operations / evidence.operations_per_byte();
    if (lines.size() == most || share < least_share) break;
    lines.push_back({origin, share, is_authors(origin.where) ? sources.text(origin.where) : ""});
  }
  return lines;
}

std::string bound_text(const Evidence& evidence, const std::vector<CostlyLine>& lines) {
  const Bound bound = bound_of(evidence);
  std::string text = fmt::format("bound   by {}: {}\n", bound.name, bound.reason);
  const auto row = [&](const char* name, const std::string& finding) {
    text += fmt::format("        {:12}{}\n", name, finding);
  };
  row("memory", fmt::format("{:.1f} us, which is {:.2f} times the limit", evidence.microseconds,
                            evidence.microseconds / evidence.speeds.read_microseconds));
  row("launches",
      fmt::format("{}, at about {:.1f} us each", evidence.launches, evidence.speeds.launch_microseconds));
  if (const std::optional<Resources>& used = evidence.resources) {
    row("registers", fmt::format("{} for each unit, {} bytes spilled, {:.0f}% occupancy", used->registers,
                                 used->spilled_bytes, 100 * used->occupancy()));
  }
  row("arithmetic", fmt::format("about {:.1f} operations for each byte, which take {:.1f} us at full speed",
                                evidence.operations_per_byte(), evidence.arithmetic_microseconds()));
  if (bound.name != "arithmetic") return text;
  for (const CostlyLine& line : lines) {
    row("", fmt::format("{:3.0f}%  {}{}{}", 100 * line.share, name_of(line.origin),
                        line.text.empty() ? "" : "    ", line.text));
  }
  return text;
}

Json bound_json(const Evidence& evidence, const std::vector<CostlyLine>& lines) {
  const Bound bound = bound_of(evidence);
  Json json{{"by", bound.name},
            {"reason", bound.reason},
            {"limit_us", evidence.speeds.read_microseconds},
            {"launches", evidence.launches},
            {"launches_us", evidence.launch_microseconds()},
            {"operations_per_byte", evidence.operations_per_byte()},
            {"arithmetic_us", evidence.arithmetic_microseconds()},
            {"lines", Json::array()}};
  for (const auto& [origin, share, text] : lines) {
    json["lines"].push_back({{"file", short_file_name(origin.where)},
                             {"line", origin.where.line()},
                             {"stage", origin.stage},
                             {"share", share},
                             {"text", text}});
  }
  if (const std::optional<Resources>& used = evidence.resources) {
    json["registers"] = used->registers;
    json["spilled_bytes"] = used->spilled_bytes;
    json["occupancy"] = used->occupancy();
  }
  return json;
}

std::string table(const Tuning& tuning, double limit, const std::string& bound) {
  const Record& record = *tuning.record;
  std::string text = fmt::format(
      "key     {}\ndevice  {} ({})\nsample  {}, which takes {:.1f} us to read: the limit\nwinner  {} ({})\n",
      printable(record.key), record.device, record.driver, record.sample, limit, record.winner,
      provenance(tuning));
  text += bound + "\n   time us   ratio  calls  status    plan\n";
  for (const Standing& each : record.candidates) {
    const std::optional<double> median = each.median();
    text += fmt::format("{:18}  {:5}  {:8}  {}{}\n",
                        median ? fmt::format("{:10.1f} {:7.2f}", *median, *median / limit) : "",
                        each.microseconds.size(), to_string(each.status), each.name,
                        each.reason.empty() ? "" : ": " + printable(each.reason));
  }
  return text;
}

Json json_of(const Tuning& tuning) {
  Json json = Json::parse(to_json(*tuning.record));
  json["from_cache"] = tuning.from_cache;
  return json;
}

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string provenance(const Tuning& tuning) {
  return tuning.from_cache ? "from the cache"
                           : fmt::format("tuned in {:.0f} ms", tuning.record->milliseconds);
}

std::string to_json(std::span<const Tuning> tunings) {
  Json list = Json::array();
  for (const Tuning& tuning : tunings) list.push_back(json_of(tuning));
  return text_of(list);
}

TuningReport tuning_report(Device& device, const Request& request, const SourceLines& source_lines) {
  const Tuning tuning = tune(device, request);
  const Record& record = *tuning.record;
  const Speeds speeds = measure_speeds(device, record.sample_bytes);
  Json json = json_of(tuning);
  std::string bound;
  if (!record.winner.empty()) {
    const Evidence evidence = gather_evidence(device, request, record, speeds);
    const std::vector<CostlyLine> lines = costliest_lines(evidence, source_lines);
    json["bound"] = bound_json(evidence, lines);
    bound = bound_text(evidence, lines);
  }
  return {tuning, table(tuning, speeds.read_microseconds, bound), text_of(json)};
}

}  // namespace cubefold
