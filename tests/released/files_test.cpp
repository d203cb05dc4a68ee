// The files that cubefold 0.1.0 wrote open whole: read and written again, they have the same bytes.
#include "io/files.h"

#include <cubefold/autotune/cache.h>
#include <cubefold/codegen/compile.h>
#include <cubefold/ir/text.h>
#include <cubefold/runtime/device.h>

#include "support/environment.h"

#include <doctest/doctest.h>

namespace cubefold::test {
namespace {

namespace fs = std::filesystem;

const fs::path files = CUBEFOLD_RELEASED_FILES;
const std::string record_name = "f393b356b9ee52f9a346fbe50b78a010.record.json";

std::string bytes_of(const fs::path& path) { return io::read_file(path, max_text_bytes).value(); }

void check_lists_the_record() {
  const CacheListing listing = list_cache();
  REQUIRE(listing.records.size() == 1);
  CHECK(listing.records[0].winner == "unit-packedrows-t1-c1-v2-u1");
  CHECK(bytes_of(files / record_name).ends_with("\"content\":\n" + to_json(listing.records[0]) + "}\n"));
}

}  // namespace

TEST_CASE_FIXTURE(CacheFolder, "a released record opens whole") {
  fs::copy_file(files / record_name, path() / record_name);
  fs::permissions(path() / record_name, fs::perms::owner_read | fs::perms::owner_write);
  check_lists_the_record();
}

TEST_CASE_FIXTURE(CacheFolder, "a released bundle is imported whole") {
  const std::string bundle = bytes_of(files / "sum.bundle");
  const CacheCount count = import_cache(bundle);
  CHECK(count.records == 1);
  CHECK(count.kernels == 2);
  check_lists_the_record();
  CHECK(export_cache().bytes.size() == bundle.size());  // its entries may come in another order
}

TEST_CASE("released IR text opens whole, and compiles") {
  for (const auto& [name, target] :
       {std::pair{"argmax_sm_90.ir", "sm_90"}, {"segments_cpu.ir", "cpu"}, {"scale.ir", "gfx942"}}) {
    const std::string text = bytes_of(files / name);
    std::string again;
    for (const Kernel& kernel : parse_kernels(text)) {
      again += (again.empty() ? "" : "\n") + to_text(kernel);
      CHECK(compile(kernel, parse_target(target)).find(symbol_name(kernel)) != std::string::npos);
    }
    CHECK(again == text);
  }
}

TEST_CASE("released IR text means what it did") {
  const Kernel scale = parse_kernel(bytes_of(files / "scale.ir"));
  for (const char* name : {"cpu", "sim"}) {
    Device& device = open_device(name);
    const std::vector<float> values{1, 2, 3, 4};
    const Memory data(device, std::span(values));
    device.load(scale)->launch(1, std::vector{data.argument(), Argument::scalar(1)});
    CHECK(data.read<float>() == std::vector<float>{2, 4, 6, 8});
  }
}

}  // namespace cubefold::test
