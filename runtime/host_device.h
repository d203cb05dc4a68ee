// What devices whose memory is the host's have in common. Internal.
#pragma once

#include <cubefold/ir/fail.h>
#include <cubefold/runtime/device.h>
#include <cubefold/runtime/huge_pages.h>

#include <cstring>
#include <new>

namespace cubefold {

class HostMemoryDevice : public Device {
 public:
  using Device::Device;

  void* allocate(std::size_t bytes) override {
    void* data = ::operator new(bytes, alignment, std::nothrow);
    if (data == nullptr) fail(ErrorCode::OutOfMemory, "{} has no room for {} bytes", info().name, bytes);
    prefer_huge_pages(data, bytes);
    return data;
  }
  void release(void* data) noexcept override { ::operator delete(data, alignment); }

  void upload(void* to, const void* from, std::size_t bytes, Stream /*stream*/) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void download(void* to, const void* from, std::size_t bytes, Stream /*stream*/) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void fill(void* data, std::uint8_t byte, std::size_t bytes, Stream /*stream*/) override {
    if (bytes > 0) std::memset(data, byte, bytes);
  }

 private:
  static constexpr std::align_val_t alignment{256};
};

}  // namespace cubefold
