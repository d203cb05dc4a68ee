#include "bench/cupti.h"

#include <cubefold/ir/fail.h>

#include "bench/cupti_api.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <mutex>
#include <utility>

namespace cubefold::bench {
namespace {

using namespace cupti;

constexpr std::array kinds{kind_memcpy, kind_memset, kind_concurrent_kernel};

/// Room for about a thousand records. CUPTI asks for more as it needs them.
constexpr std::size_t buffer_bytes = std::size_t{256} * 1024;

}  // namespace

struct Cupti::Session : Api {
  std::mutex mutex;
  std::vector<Activity> activities;

  void check(Result result, const char* action) const {
    if (result == success) return;
    const char* text = "an unknown error";
    result_string(result, &text);
    fail(ErrorCode::Device, "CUPTI could not {}: {} ({})", action, text, result);
  }
};

namespace {

/// The callbacks take no context, and CUPTI may call them from its own thread until the process has ended.
Cupti::Session& session() {
  static auto& session = *new Cupti::Session;
  return session;
}

void lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  *buffer = new std::uint8_t[buffer_bytes]();
  *size = buffer_bytes;
  *max_records = 0;
}

void collect_buffer(void* /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*size*/,
                    std::size_t valid_size) {
  const std::scoped_lock lock(session().mutex);
  Record* record = nullptr;
  while (valid_size > 0 && session().next_record(buffer, valid_size, &record) == success) {
    if (std::ranges::count(kinds, record->kind) > 0)
      session().activities.push_back({record->start, record->end});
  }
  delete[] buffer;
}

}  // namespace

Cupti::Cupti(const std::string& library) : session_(session()) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) invalid("cannot load CUPTI: {}", dlerror());
  const auto bind = [&]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(handle, name));
    if (function == nullptr) invalid("{} is not CUPTI: it has no {}", library, name);
  };
  bind(session_.register_callbacks, "cuptiActivityRegisterCallbacks");
  bind(session_.enable, "cuptiActivityEnable");
  bind(session_.disable, "cuptiActivityDisable");
  bind(session_.flush_all, "cuptiActivityFlushAll");
  bind(session_.next_record, "cuptiActivityGetNextRecord");
  bind(session_.result_string, "cuptiGetResultString");

  session_.check(session_.register_callbacks(lend_buffer, collect_buffer), "take our buffers");
  for (const std::uint32_t kind : kinds) session_.check(session_.enable(kind), "start recording");
}

Cupti::~Cupti() {
  for (const std::uint32_t kind : kinds) session_.disable(kind);
  session_.flush_all(flush_forced);
}

std::vector<Activity> Cupti::take() {
  session_.check(session_.flush_all(flush_forced), "hand over its records");
  const std::scoped_lock lock(session_.mutex);
  std::ranges::sort(session_.activities, {}, &Activity::start);
  return std::exchange(session_.activities, {});
}

}  // namespace cubefold::bench
