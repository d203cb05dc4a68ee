#include "fuzz.h"

#include <cstdint>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  cubefold::test::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
