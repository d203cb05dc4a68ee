#include <cubefold/autotune/cache.h>
#include <cubefold/ir/fail.h>
#include <cubefold/ir/text.h>
#include <cubefold/runtime/store.h>

#include <algorithm>
#include <charconv>
#include <tuple>

namespace cubefold {
namespace {

constexpr std::string_view bundle_magic = "cubefold-bundle";
constexpr std::string_view bundle_version = "1";

Store usable_store(bool to_write) {
  Store store = Store::from_environment();
  std::string objection = store.objection();
  if (objection.empty() && to_write && store.mode != Store::Mode::On)
    objection = "CUBEFOLD_CACHE is readonly";
  if (!objection.empty()) invalid("cannot use the cache folder '{}': {}", store.folder.string(), objection);
  return store;
}

void add(CacheCount& count, std::string_view name, std::size_t bytes) {
  count.records += name.ends_with(Store::record) ? 1 : 0;
  count.kernels += name.ends_with(Store::kernel) ? 1 : 0;
  count.bytes += bytes;
}

/// Removes the text up to the next `end` from `rest`, and gives it.
std::string_view take_until(std::string_view& rest, char end) {
  const std::string_view taken = rest.substr(0, rest.find(end));
  rest.remove_prefix(std::min(taken.size() + 1, rest.size()));
  return taken;
}

std::vector<std::pair<std::string, std::string_view>> parse_bundle(std::string_view rest,
                                                                   const Store& store) {
  const auto require_room = [&](bool fits) {
    if (fits) return;
    invalid("the bundle is too large for a cache of {} MiB: raise CUBEFOLD_CACHE_MB", store.capacity >> 20);
  };
  require_room(rest.size() <= store.lasting_bytes());
  if (take_until(rest, ' ') != bundle_magic) invalid("it is not a bundle that `cubefold cache export` wrote");
  if (const std::string_view version = take_until(rest, ' '); version != bundle_version) {
    invalid("the bundle's format is {:.8}, and only {} is read: export it again with this cubefold", version,
            bundle_version);
  }
  const std::string_view checksum = take_until(rest, '\n');
  if (checksum != hash(rest)) invalid("the bundle is damaged: it fails its checksum");
  std::vector<std::pair<std::string, std::string_view>> entries;
  std::size_t on_disk = 0;
  while (!rest.empty()) {
    const std::string_view name = take_until(rest, ' ');
    const std::string_view digits = take_until(rest, '\n');
    std::size_t bytes = SIZE_MAX;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), bytes);
    if (parsed.ptr != digits.data() + digits.size() || bytes > rest.size() || !Store::is_name(name))
      invalid("the bundle is damaged: entry {} is malformed", entries.size());
    on_disk += Store::footprint(bytes);
    require_room(on_disk <= store.lasting_bytes() && bytes <= store.max_content_bytes());
    entries.emplace_back(name, rest.substr(0, bytes));
    rest.remove_prefix(bytes);
  }
  return entries;
}

}  // namespace

CacheListing list_cache() {
  const Store store = usable_store(false);
  CacheListing listing{store.folder, store.capacity, {}, {}};
  const Store untouched{store.folder, Store::Mode::ReadOnly};  // being listed is not being used
  for (const Store::File& file : store.files()) {
    add(listing.count, file.name, file.bytes);
    if (!file.name.ends_with(Store::record)) continue;
    if (auto record = parse_record(untouched.read(file.name).value_or("")))
      listing.records.push_back(std::move(*record));
  }
  std::ranges::sort(listing.records, {}, [](const Record& record) {
    return std::tie(record.device, record.key, record.build, record.parallelism);
  });
  return listing;
}

Bundle export_cache() {
  const Store store{usable_store(false).folder, Store::Mode::ReadOnly};
  Bundle bundle;
  for (const Store::File& file : store.files()) {
    if (const std::optional<std::string> content = store.read(file.name)) {
      bundle.bytes += fmt::format("{} {}\n{}", file.name, content->size(), *content);
      add(bundle.count, file.name, content->size());
    }
  }
  bundle.bytes.insert(0, fmt::format("{} {} {}\n", bundle_magic, bundle_version, hash(bundle.bytes)));
  return bundle;
}

CacheCount import_cache(std::string_view bundle) {
  const Store store = usable_store(true);
  CacheCount count;
  for (const auto& [name, content] : parse_bundle(bundle, store)) {
    if (!store.write(name, content)) {
      fail(ErrorCode::Device, "cannot write to the cache folder '{}': CUBEFOLD_LOG=1 shows why",
           store.folder.string());
    }
    add(count, name, content.size());
  }
  return count;
}

std::size_t max_bundle_bytes() { return Store::from_environment().lasting_bytes(); }

CacheCount clear_cache() {
  const Store store = usable_store(true);
  CacheCount count;
  for (const Store::File& file : store.files()) {
    if (!store.remove(file.name))
      fail(ErrorCode::Device, "cannot remove '{}'", (store.folder / file.name).string());
    add(count, file.name, file.bytes);
  }
  return count;
}

}  // namespace cubefold
