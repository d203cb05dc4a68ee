// The input as a file in the cache, as an entry's content, and as a record.
#include <cubefold/autotune/record.h>
#include <cubefold/runtime/store.h>

#include "fuzz.h"

namespace cubefold::test {

void fuzz(std::string_view input) {
  const Store store{folder()};
  const std::string name = Store::name_of("key", Store::record);
  require(store.write(name, input) && store.read(name) == input, "any content comes back");
  save(name, input);
  require(!store.read(name), "a file without its checksum counts as absent");

  const std::optional<Record> record = parse_record(input);
  if (!record) return;
  require(record->winner.empty() || record->candidates.at(0).name == record->winner, "the winner is first");
  const std::optional<Record> again = parse_record(to_json(*record));
  require(again && again->key == record->key && again->sample_bytes == record->sample_bytes &&
              again->candidates.size() == record->candidates.size(),
          "a record that is read can be written");
}

}  // namespace cubefold::test
