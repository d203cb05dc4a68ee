// The cache folder, and the binaries in it.
#include <cubefold/ir/dsl.h>
#include <cubefold/ir/text.h>
#include <cubefold/runtime/backends.h>
#include <cubefold/runtime/binary_cache.h>

#include "support/children.h"
#include "support/environment.h"
#include "support/errors.h"

#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <thread>

namespace cubefold::test {
namespace {

namespace fs = std::filesystem;

std::string name(int n) { return Store::name_of(std::to_string(n), Store::kernel); }

std::string contents(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}
void overwrite(const fs::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

/// A write that crosses this size is cut short as on a full disk, and one that starts past it raises SIGXFSZ.
void limit_files_to(rlim_t bytes) {
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_FSIZE, &limit);
}

Kernel answer_kernel() {
  return trace("the answer/..", CubeDim{1}, [] { buffer("answer", u32).store(0, constant(u32, 42)); });
}

/// Runs a kernel as a new process would, checks its result, and gives how many kernels that compiled.
std::size_t compiles_to_answer() {
  const std::unique_ptr<Device> device = make_device("cpu");
  const Memory answer(*device, 4);
  device->load(answer_kernel())->launch(1, std::array{answer.argument()});
  CHECK(answer.read<std::uint32_t>()[0] == 42);
  return device->compile_count();
}

struct WithStore : CacheFolder {
  Store store = Store::from_environment();
};

}  // namespace

TEST_CASE_FIXTURE(WithStore, "an entry reads back, from a folder and a file that are private") {
  store.folder /= "not/there/yet";
  const std::string bytes("\n\0}\n\xFF", 5);
  CHECK(!store.read(name(1)));
  REQUIRE(store.write(name(1), bytes));
  CHECK(store.read(name(1)) == bytes);
  CHECK(fs::status(store.folder).permissions() == fs::perms::owner_all);
  CHECK(fs::status(store.folder / name(1)).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE_FIXTURE(WithStore,
                  "an entry that is cut short, has a bit flipped or has another's name is absent") {
  store.write(name(1), "some machine code");
  const std::string whole = contents(path() / name(1));
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] = static_cast<char>(flipped[i] ^ (1 << (i % 8)));
    for (const std::string& damaged : {whole.substr(0, i), flipped}) {
      overwrite(path() / name(1), damaged);
      CHECK(!store.read(name(1)));
    }
  }
  overwrite(path() / name(1), whole);
  CHECK(store.read(name(1)));
  fs::rename(path() / name(1), path() / name(2));
  CHECK(!store.read(name(2)));
}

TEST_CASE_FIXTURE(WithStore, "what others can write to is not trusted") {
  store.write(name(1), "code");
  for (const fs::path& open : {path(), path() / name(1)}) {
    for (const fs::perms who : {fs::perms::group_write, fs::perms::others_write}) {
      if (open == path() && who == fs::perms::group_write) continue;
      fs::permissions(open, who, fs::perm_options::add);
      CHECK(!store.read(name(1)));
      if (open == path()) CHECK(!store.write(name(2), "code"));
      fs::permissions(open, who, fs::perm_options::remove);
    }
  }
  CHECK(store.read(name(1)));
}

TEST_CASE_FIXTURE(WithStore,
                  "a folder made under a umask of 002 serves, but not a file that its group put there") {
  store.write(name(1), "code");
  fs::permissions(path(), fs::perms::group_all, fs::perm_options::add);
  CHECK(store.write(name(2), "code"));
  CHECK(store.read(name(2)));
  if (chown((path() / name(2)).c_str(), geteuid() + 1, getegid()) == 0) CHECK(!store.read(name(2)));
}

TEST_CASE_FIXTURE(WithStore, "a folder of another user's is not trusted" * doctest::skip(geteuid() != 0)) {
  store.write(name(1), "code");
  REQUIRE(chown(path().c_str(), 12345, 12345) == 0);
  CHECK(!store.read(name(1)));
  CHECK(store.objection() == "it belongs to another user");
}

TEST_CASE_FIXTURE(WithStore, "a writer killed midway leaves the old entry, and a part that can be evicted") {
  store.write(name(1), "old");
  const int status = finish_child(start_child([&] {
    // The write is cut short, and the child is killed as it logs that, before it can tidy up.
    limit_files_to(1000);
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
    const Setting log("CUBEFOLD_LOG", "1");
    const bool logs_to_file = std::freopen((path() / "log").c_str(), "w", stderr) != nullptr;
    std::setvbuf(stderr, nullptr, _IONBF, 0);
    std::fseek(stderr, 1000, SEEK_SET);
    return logs_to_file && store.write(name(1), std::string(100'000, 'x'));
  }));
  CHECK((WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
  CHECK(store.read(name(1)) == "old");
  REQUIRE(store.files().size() == 2);
  CHECK(store.write(name(1), "new"));
  CHECK(store.read(name(1)) == "new");
}

TEST_CASE_FIXTURE(WithStore, "a full disk keeps the old entry and no part") {
  store.write(name(1), "old");
  const pid_t child = start_child([&] {
    limit_files_to(1000);
    std::signal(SIGXFSZ, SIG_IGN);
    return !store.write(name(1), std::string(100'000, 'x'));
  });
  CHECK(finish_child(child) == 0);
  CHECK(store.read(name(1)) == "old");
  CHECK(store.files().size() == 1);
}

TEST_CASE_FIXTURE(WithStore,
                  "the folder stays near its capacity, by evicting its least recently used entries") {
  store.capacity = 1 << 20;
  const auto age = [&](const std::string& file, int hours) {
    fs::last_write_time(path() / file, fs::file_time_type::clock::now() - std::chrono::hours(hours));
  };
  const std::string content(40'000, 'x');  // over a 32nd of the capacity, so that every write scans
  overwrite(path() / "notes.json", "the user's own");
  age("notes.json", 100);
  for (int i = 0; i < 12; ++i) store.write(name(i), content);
  for (int i = 0; i < 12; ++i) age(name(i), 50 - i);
  store.read(name(0));
  for (int i = 12; i < 24; ++i) store.write(name(i), content);
  CHECK(store.files().size() * content.size() <= store.capacity * 3 / 4);
  CHECK(store.read(name(0)));
  CHECK(!store.read(name(1)));
  CHECK(fs::exists(path() / "notes.json"));

  for (int i = 0; i < 1000; ++i) store.write(name(i), "small");
  CHECK(store.files().size() * 4096 <= store.capacity * 3 / 2);
}

TEST_CASE_FIXTURE(WithStore, "threads that write, read and delete at once see only whole entries") {
  std::atomic<int> whole = 0;
  std::atomic<int> torn = 0;
  {
    std::vector<std::jthread> threads;
    for (int t = 0; t < 8; ++t) {
      threads.emplace_back([&, t] {
        for (int i = 0; i < 60; ++i) {
          store.write(name(i % 3), std::string(20'000, static_cast<char>('a' + t)));
          if (const auto read = store.read(name(i % 3)))
            ++(*read == std::string(20'000, read->at(0)) ? whole : torn);
          std::error_code ignored;
          if (t == 0 && i % 10 == 0) fs::remove_all(path(), ignored);
        }
      });
    }
  }
  CHECK(whole > 0);
  CHECK(torn == 0);
}

TEST_CASE_FIXTURE(WithStore,
                  "a kernel is compiled once, and again if its entry is damaged or does not load") {
  CHECK(compiles_to_answer() == 1);
  CHECK(compiles_to_answer() == 0);
  const std::string entry = store.files().at(0).name;
  fs::resize_file(path() / entry, 200);
  CHECK(compiles_to_answer() == 1);
  store.write(entry, "whole, but no object file");
  CHECK(compiles_to_answer() == 1);
  CHECK(compiles_to_answer() == 0);
}

TEST_CASE_FIXTURE(WithStore, "a binary serves only its own target and driver") {
  const Kernel kernel = answer_kernel();
  const std::string kernel_hash = hash(kernel);
  const auto on = [](const char* target, const char* driver) {
    return DeviceInfo{"", "", driver, parse_target(target)};
  };
  BinaryCache(on("sm_90", "13.0"), kernel, kernel_hash).keep("cubin");
  CHECK(BinaryCache(on("sm_90", "13.0"), kernel, kernel_hash).find() == "cubin");
  CHECK(!BinaryCache(on("sm_80", "13.0"), kernel, kernel_hash).find());
  CHECK(!BinaryCache(on("sm_90", "12.8"), kernel, kernel_hash).find());
}

TEST_CASE_FIXTURE(WithStore, "kernels run with a folder that is read-only, deleted or no folder at all") {
  fs::permissions(path(), fs::perms::owner_read | fs::perms::owner_exec);
  CHECK(compiles_to_answer() == 1);
  fs::permissions(path(), fs::perms::owner_all);
  fs::remove_all(path());
  CHECK(compiles_to_answer() == 1);
  CHECK(compiles_to_answer() == 0);
  overwrite(path() / "file", "");
  const Setting under_a_file("CUBEFOLD_CACHE_DIR", path() / "file" / "cache");
  CHECK(compiles_to_answer() == 1);
  CHECK(compiles_to_answer() == 1);
}

TEST_CASE_FIXTURE(WithStore, "CUBEFOLD_CACHE limits reading and writing") {
  const auto compiles_under = [](const char* mode) {
    const Setting setting("CUBEFOLD_CACHE", mode);
    return compiles_to_answer();
  };
  CHECK(compiles_under("off") + compiles_under("readonly") == 2);
  CHECK(fs::is_empty(path()));
  CHECK(compiles_under("on") == 1);
  CHECK(compiles_under("ReadOnly") == 0);
  CHECK(compiles_under("off") == 1);
  check_error(ErrorCode::Invalid, {"CUBEFOLD_CACHE", "'no'", "readonly"}, [&] { compiles_under("no"); });
  const Setting size("CUBEFOLD_CACHE_MB", "1GB");
  check_error(ErrorCode::Invalid, {"CUBEFOLD_CACHE_MB", "1GB"}, [&] { compiles_under("on"); });
}

TEST_CASE_FIXTURE(WithStore, "CUBEFOLD_DUMP_DIR gets every stage") {
  const Setting dump("CUBEFOLD_DUMP_DIR", path() / "stages");
  compiles_to_answer();
  const std::string stem = path() / "stages" / ("cubefold_the_answer___-" + hash(answer_kernel()) + ".cpu");
  CHECK(parse_kernel(contents(stem + ".ir")) == answer_kernel());
  CHECK(contents(stem + ".ll").find("i32 42") != std::string::npos);
  CHECK(contents(stem + ".s").find("cubefold_the_answer") != std::string::npos);
  CHECK(contents(stem + ".o").starts_with("\177ELF"));
}

}  // namespace cubefold::test
