// Calls the C interface from tests.
#pragma once

#include <cubefold/c/cubefold.h>

#include "support/devices.h"

#include <doctest/doctest.h>

#include <memory>

namespace cubefold::test {

inline void ok(cubefold_status status) {
  REQUIRE_MESSAGE(status == CUBEFOLD_OK, std::string(cubefold_last_error()));
}

inline void refused(cubefold_status status, const char* words, cubefold_status expected = CUBEFOLD_INVALID) {
  CHECK(status == expected);
  CHECK(doctest::String(cubefold_last_error()) == doctest::Contains(words));
}

inline cubefold_device* open(const std::string& name = device().info().name) {
  cubefold_device* opened = nullptr;
  ok(cubefold_device_open(name.c_str(), nullptr, &opened));
  return opened;
}

using Handle = std::shared_ptr<cubefold_operation>;

template <class Function, class... Args>
Handle make(Function function, Args... args) {
  cubefold_operation* operation = nullptr;
  ok(function(args..., &operation));
  return {operation, cubefold_operation_destroy};
}

inline Handle find(const char* name) { return make(cubefold_operation_find, name, nullptr); }

template <class T>
T zeroed() {
  T made{};
  made.size = sizeof made;
  return made;
}

template <class T>
Memory upload(std::vector<T> values) {
  return Memory(device(), std::span(values));
}

using Floats = std::vector<float>;
using Longs = std::vector<std::int64_t>;

}  // namespace cubefold::test
