#pragma once

#include <cubefold/runtime/device.h>

#include <cstdlib>

namespace cubefold::test {

/// The device that cases in the "device" and "huge" suites run on. CTest runs them once for each kind.
inline std::string_view device_name() {
  const char* name = std::getenv("CUBEFOLD_TEST_DEVICE");
  return name != nullptr ? name : "sim";
}
inline Device& device() { return open_device(device_name()); }

}  // namespace cubefold::test
