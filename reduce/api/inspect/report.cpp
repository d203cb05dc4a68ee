// What `tune` found, as a table and as JSON.
#include <cubefold/reduce/inspect.h>
#include <cubefold/runtime/streaming.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace cubefold {
namespace {

using Json = nlohmann::ordered_json;

std::string table(const Tuning& tuning, double limit) {
  const Record& record = *tuning.record;
  std::string text = fmt::format(
      "key     {}\ndevice  {} ({})\nsample  {}, which takes {:.1f} us to read: the limit\nwinner  {} ({})\n",
      printable(record.key), record.device, record.driver, record.sample, limit, record.winner,
      provenance(tuning));
  text += "\n   time us   ratio  calls  status    plan\n";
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

TuningReport tuning_report(Device& device, const Request& request, const SourceLines& /*source_lines*/) {
  const Tuning tuning = tune(device, request);
  const double limit = read_time(device, tuning.record->sample_bytes);
  return {tuning, table(tuning, limit), text_of(json_of(tuning))};
}

}  // namespace cubefold
