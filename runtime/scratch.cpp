#include <cubefold/runtime/scratch.h>

#include <algorithm>

namespace cubefold {

ScratchPool::Loan::Loan(Device& device, Stream stream) : pool_(&device.scratch_pool()) {
  if (device.is_capturing(stream)) return;
  stream_ = device.stream_id(stream);
  {
    const std::scoped_lock lock(pool_->mutex_);
    auto& idle = pool_->idle_;
    const auto found = std::ranges::find_if(idle, [&](const auto& block) { return block.first == stream_; });
    if (found != idle.end()) {
      block_ = found->second;
      idle.erase(found);
      return;
    }
    if (pool_->blocks_ >= max_blocks) return;
  }
  block_ = static_cast<std::byte*>(device.allocate_on(stream, counter_bytes + workspace_bytes));
  device.fill(block_, 0, counter_bytes, stream);
  const std::scoped_lock lock(pool_->mutex_);
  pool_->idle_.reserve(++pool_->blocks_);  // so that giving it back cannot fail
}

ScratchPool::Loan::~Loan() {
  if (block_ == nullptr) return;
  const std::scoped_lock lock(pool_->mutex_);
  pool_->idle_.emplace_back(stream_, block_);
}

std::shared_ptr<void> allocate_for_a_while(Device& device, Stream stream, std::size_t bytes) {
  if (!device.host().allocate)
    return {device.allocate(bytes), [&device](void* data) { device.release(data); }};
  return {device.allocate_on(stream, bytes),
          [&device, stream](void* data) { device.release_on(stream, data); }};
}

}  // namespace cubefold
