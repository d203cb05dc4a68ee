#include <cubefold/c/boundary.h>
#include <cubefold/runtime/mutex.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <set>

namespace cubefold::c {
namespace {

static_assert(CUBEFOLD_INVALID == static_cast<int>(ErrorCode::Invalid) &&
              CUBEFOLD_UNSUPPORTED == static_cast<int>(ErrorCode::Unsupported) &&
              CUBEFOLD_OUT_OF_MEMORY == static_cast<int>(ErrorCode::OutOfMemory) &&
              CUBEFOLD_DEVICE == static_cast<int>(ErrorCode::Device) &&
              CUBEFOLD_FAULT == static_cast<int>(ErrorCode::Fault));

/// Of a fixed size, so that reporting a failure cannot fail.
thread_local std::array<char, 2048> last_error{};

struct Interrupted {};
std::atomic<int (*)()> interrupt_check{nullptr};

void throw_if_interrupted() {
  if (const auto check = interrupt_check.load(); check != nullptr && check() != 0) throw Interrupted();
}

cubefold_status failure(cubefold_status status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

}  // namespace

cubefold_status current_failure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return failure(static_cast<cubefold_status>(error.code()), error.what());
  } catch (const Interrupted&) {
    return failure(CUBEFOLD_INTERRUPTED, "the tuning was interrupted");
  } catch (const std::bad_alloc&) {
    return failure(CUBEFOLD_OUT_OF_MEMORY, "the process is out of memory");
  } catch (const std::exception& error) {
    return failure(CUBEFOLD_INTERNAL, error.what());
  } catch (...) {
    return failure(CUBEFOLD_INTERNAL, "an exception of unknown type");
  }
}

void check_size(const void* given, std::size_t size, std::size_t least, std::size_t known, const char* name) {
  constexpr std::size_t largest = 4096;  // anything past it was never set
  if (size < least || size > largest) invalid("{0}.size is {1}: set it to sizeof({0})", name, size);
  const auto* bytes = static_cast<const char*>(given);
  if (std::any_of(bytes + std::min(known, size), bytes + size, [](char byte) { return byte != 0; }))
    unsupported("{} sets a field that is newer than cubefold {}", name, cubefold_version());
}

const char* lasting(const std::string& text) {
  static std::set<std::string> texts;
  static Mutex mutex;
  const std::scoped_lock lock(mutex);
  return texts.insert(text).first->c_str();
}

Type type_of(cubefold_type type) {
  if (type < CUBEFOLD_BOOL || type > CUBEFOLD_C128)
    invalid("{} is no type: use CUBEFOLD_BOOL to CUBEFOLD_C128", type);
  return tensor_types[type - CUBEFOLD_BOOL];
}

}  // namespace cubefold::c

const char* cubefold_last_error() { return cubefold::c::last_error.data(); }
const char* cubefold_version() { return CUBEFOLD_VERSION; }

void cubefold_set_interrupt_check(int (*is_interrupted)()) {
  cubefold::c::interrupt_check = is_interrupted;
  cubefold::set_interrupt_check(is_interrupted != nullptr ? cubefold::c::throw_if_interrupted : nullptr);
}
