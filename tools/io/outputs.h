// Device memory for the results of a reduction.
#pragma once

#include <cubefold/reduce/reduce.h>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <vector>

namespace cubefold::io {

class Outputs {
 public:
  /// Takes contiguous specs, as Reduction::outputs gives by default.
  Outputs(Device& device, const std::vector<TensorSpec>& specs) : device_(device) {
    for (const TensorSpec& spec : specs) {
      const auto bytes = static_cast<std::size_t>(element_count(spec.shape) * spec.type.bytes());
      addresses_.push_back(memories_.emplace_back(device, bytes).data());
    }
  }

  void compute(const Reduction& reduction, std::span<const void* const> inputs) const {
    reduction.run(inputs, addresses_);
  }

  void fill(std::uint8_t byte) const {
    for (const Memory& memory : memories_) device_.fill(memory.data(), byte, memory.bytes());
  }

  /// Sets the first output, for a reduction that folds into it.
  void start_from(std::span<const std::byte> bytes) const {
    device_.upload(addresses_[0], bytes.data(), bytes.size());
  }

  /// The bytes of each output, once the work queued so far is done.
  using Contents = std::vector<std::vector<char>>;
  Contents read() const {
    Contents contents;
    for (const Memory& memory : memories_) contents.push_back(memory.read<char>());
    return contents;
  }

  /// Hands over the memory of the last `count` outputs.
  std::vector<Memory> take_last(std::size_t count) && {
    const auto end = std::move_iterator(memories_.end());
    return {end - static_cast<std::ptrdiff_t>(count), end};
  }

 private:
  Device& device_;
  std::vector<Memory> memories_;
  std::vector<void*> addresses_;
};

}  // namespace cubefold::io
