// `cubefold tune`, `cache` and `bench --overheads`, and the cache between processes.
#include "io/npy.h"
#include "support/environment.h"
#include "tools/sandbox.h"

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include <fstream>
#include <future>

namespace cubefold::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

/// Holds x.npy, the f32 tensor [[1, 2], [3, 4]], and an empty cache.
struct WithCache : Sandbox {
  WithCache() { write("x.npy", io::npy_header({f32, {2, 2}}) + bytes_of<float>({1, 2, 3, 4})); }

  /// The record, without what is measured afresh.
  json tuned() const {
    json record = json::parse(output(tune + " --json"));
    CHECK(record.erase("bound") == 1);
    return record;
  }
  /// Checks the sums of the rows, and gives the log.
  std::string sum() const {
    const Setting log("CUBEFOLD_LOG", "1");
    const Outcome outcome = run("run sum x.npy --axes 1 --device cpu --strategy autotune");
    CHECK(outcome.out == "[[3],\n [7]]\n");
    return outcome.err;
  }

  std::string tune = "tune sum --dtype f32 --shape 2x2 --axes 1 --device cpu";
  CacheFolder cache;
};

}  // namespace

TEST_CASE_FIXTURE(WithCache, "a later process neither times nor compiles") {
  const json first = tuned();
  CHECK(first["from_cache"] == false);
  CHECK(first["candidates"][0]["name"] == first["winner"]);
  CHECK(first["candidates"][0]["median_us"] > 0);
  json second = tuned();
  CHECK(second["from_cache"] == true);
  second["from_cache"] = false;
  CHECK(second == first);

  const std::string log = sum();
  CHECK(contains(log, "found the record"));
  CHECK(contains(log, first["kernels"][0].get<std::string>()));
  CHECK(!contains(log, "compiled"));
  CHECK(contains(output("cache list"), first["key"].get<std::string>()));
}

TEST_CASE_FIXTURE(WithCache, "cache list says how the records of one key differ") {
  for (const char* threads : {"1", "2"}) {
    const Setting setting("CUBEFOLD_THREADS", threads);
    tuned();
  }
  const std::string listing = output("cache list");
  for (const char* words : {"2 records", "with 1 thread, by build ", "with 2 threads, by build "})
    CHECK_MESSAGE(contains(listing, words), listing);
  const json records = json::parse(output("cache list --json"))["records"];
  CHECK(records[0]["build"] == records[1]["build"]);
  CHECK(records[1]["parallelism"] == "2 threads");
}

TEST_CASE_FIXTURE(WithCache, "run finds what tune recorded for a count of segments") {
  tune = "tune sum --dtype f32 --shape 2x2 --segments 2 --device cpu";
  CHECK(tuned()["winner"].get<std::string>().starts_with("segments-"));
  write("offsets.npy", io::npy_header({i64, {3}}) + bytes_of<std::int64_t>({0, 2, 2}));
  const Setting log("CUBEFOLD_LOG", "1");
  const Outcome outcome = run("run sum x.npy --offsets offsets.npy --device cpu --strategy autotune");
  CHECK(outcome.out == "[[4, 6],\n [0, 0]]\n");
  CHECK(contains(outcome.err, "found the record"));
}

TEST_CASE_FIXTURE(WithCache, "with every entry truncated, or a bit of each flipped, all is made again") {
  for (const bool truncate : {true, false}) {
    CHECK(tuned()["from_cache"] == false);
    for (const fs::directory_entry& entry : fs::directory_iterator(cache.path())) {
      std::string bytes = read(entry.path());
      if (entry.path().extension() == ".json") CHECK(json::parse(bytes)["format"] == 1);
      bytes[bytes.size() / 2] ^= 1;
      write(entry.path(), truncate ? bytes.substr(0, bytes.size() / 2) : bytes);
    }
    const std::string log = sum();
    CHECK(contains(log, "compiled"));
    CHECK(!contains(log, "found"));
  }
}

TEST_CASE_FIXTURE(WithCache, "16 cold processes share a folder that is deleted midway") {
  std::vector<std::future<Outcome>> runs;
  for (int i = 0; i < 16; ++i) {
    runs.push_back(std::async(std::launch::async, [&, i] {
      return run(i % 4 == 0 ? tune + " --json" : "run sum x.npy --axes 1 --device cpu --strategy autotune");
    }));
  }
  for (std::size_t i = 0; i < runs.size(); ++i) {
    std::error_code ignored;
    while (runs[i].wait_for(std::chrono::milliseconds(50)) != std::future_status::ready)
      fs::remove_all(cache.path(), ignored);
    const Outcome outcome = runs[i].get();
    CHECK_MESSAGE(outcome.status == 0, outcome.err);
    CHECK(contains(outcome.out, i % 4 == 0 ? "\"winner\":\"unit-" : "[[3],\n [7]]"));
  }
}

TEST_CASE_FIXTURE(WithCache, "a bundle restores a cleared cache, and a damaged one is refused whole") {
  tuned();
  write(cache.path() / "notes.txt", "the user's own");
  output("cache export all.bundle");
  CHECK(contains(output("cache clear"), "1 record and"));
  CHECK(read(cache.path() / "notes.txt") == "the user's own");

  const std::string bundle = read("all.bundle");
  write("short.bundle", bundle.substr(0, bundle.size() - 1));
  write("later.bundle", "cubefold-bundle 2" + bundle.substr(17));
  check_refused("cache import short.bundle", {"short.bundle", "damaged"});
  check_refused("cache import later.bundle", {"format is 2"});
  check_refused("cache import x.npy", {"not a bundle"});
  check_refused("cache import absent", {"absent"});
  CHECK(json::parse(output("cache list --json"))["bytes"] == 0);

  output("cache import all.bundle");
  CHECK(json::parse(output("cache list --json"))["records"].size() == 1);
  CHECK(!contains(sum(), "compiled"));
  const Setting read_only("CUBEFOLD_CACHE", "readonly");
  check_refused("cache clear", {"readonly"});
}

TEST_CASE_FIXTURE(
    WithCache, "tune shows a table, warms the cache from a list of cases, and refuses what it cannot tune") {
  write("cases.tsv",
        "family\top\tdtype\tshape\tview\taxes\tparam\nrows\tsum\tf32\t2x2\t-\t1\t-"
        "\nrows\ttopk\tf32\t100\t-\tsegments\t50/uniform:4\n");
  const std::string progress = output("tune cases.tsv --device sim");
  CHECK(contains(progress, "[1/2] sum f32 2x2 over 1: "));
  CHECK(contains(progress, "skipped"));
  const std::string table = output("tune sum --dtype f32 --shape 2x2 --axes 1 --device sim");
  for (const char* word : {"from the cache", "limit", "finalist"}) CHECK(contains(table, word));
  check_refused("tune cases.tsv --shape 4", {"list of cases"});
  check_refused("tune sum --dtype f32 --shape 0 --device cpu", {"nothing to tune"});
  check_refused(tune + " --strategy inferred", {"bench"});
  check_refused("cache", {"subcommand"});
}

TEST_CASE_FIXTURE(WithCache, "tune keeps a record for each strategy, and one for batch invariance") {
  const std::string rows = "tune sum --dtype f32 --shape 4x3000 --axes 1 --device cpu --json";
  const json same_order = json::parse(output(rows));
  const json fastest = json::parse(output(rows + " --strategy fastest"));
  CHECK(contains(same_order["key"].get<std::string>(), "order="));
  CHECK(!contains(fastest["key"].get<std::string>(), "order="));
  CHECK(fastest["candidates"].size() > same_order["candidates"].size());
  const std::string winner = json::parse(output(rows + " --batch-invariant"))["winner"];
  CHECK(contains(
      output("dump sum --dtype f32 --shape 4x3000 --axes 1 --target cpu --stage plan --batch-invariant"),
      winner));
}

TEST_CASE_FIXTURE(WithCache, "bench --first-calls times mixed random cases, and leaves the cache alone") {
  const std::string cases = output("random-cases 3 --mixed --count 12 --min-bytes 1000 --max-bytes 20000");
  for (const char* family : {"\ntopk\t", "\nsegmented\t"}) CHECK(contains(cases, family));
  write("cases.tsv", cases);
  const json times = json::parse(output("bench cases.tsv --first-calls --device cpu --json"));
  CHECK(times["cases"] == 12);
  CHECK(times["median_ms"] > 0);
  CHECK(times["worst_ms"] >= times["median_ms"]);
  CHECK(fs::is_empty(cache.path()));
}

TEST_CASE_FIXTURE(WithCache, "bench --overheads gives its medians, and leaves the cache alone") {
  write("cases.tsv", "family\top\tdtype\tshape\tview\taxes\tparam\nrows\tsum\tf32\t2x2\t-\t1\t-\n");
  const json medians = json::parse(output("bench cases.tsv --overheads --device cpu --json"));
  for (const char* name : {"new_kernel_ms", "from_disk_ms", "tuning_ms", "bare_us"}) CHECK(medians[name] > 0);
  CHECK(fs::is_empty(cache.path()));
}

}  // namespace cubefold::test
