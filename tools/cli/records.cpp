#include "cli/records.h"

#include <nlohmann/json.hpp>

namespace cubefold::cli {

std::string json_text(const CacheListing& listing) {
  using Json = nlohmann::ordered_json;
  Json records = Json::array();
  for (const Record& record : listing.records) records.push_back(Json::parse(to_json(record)));
  const Json json{{"folder", listing.folder},
                  {"bytes", listing.count.bytes},
                  {"capacity", listing.capacity},
                  {"kernels", listing.count.kernels},
                  {"records", records}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace cubefold::cli
