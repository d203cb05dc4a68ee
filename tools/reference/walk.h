// Visits the elements of a strided tensor in order.
#pragma once

#include <cubefold/reduce/tensor.h>

#include <cstdint>
#include <span>
#include <vector>

namespace cubefold::reference {

struct Dimension {
  std::int64_t extent = 1;
  std::int64_t stride = 0;
};

std::vector<Dimension> dimensions_of(const TensorSpec& spec);

/// Numbers the positions of some dimensions in row-major order, and gives the offset of each.
class Walk {
 public:
  explicit Walk(const std::vector<Dimension>& dimensions = {});

  /// The walk that visits only these positions, in this order. Throws Invalid for one that is outside.
  Walk picking(std::vector<std::int64_t> positions) const;

  std::int64_t size() const { return size_; }
  /// How far apart in memory neighbouring positions are. The greatest integer if there are no neighbours.
  std::int64_t step() const;
  std::int64_t offset(std::int64_t position) const;
  /// The offsets of the positions from `first` on.
  void offsets(std::int64_t first, std::span<std::int64_t> offsets) const;

 private:
  std::vector<Dimension> dimensions_;  ///< The innermost first. Never empty.
  std::int64_t size_ = 1;
  std::vector<std::int64_t> picked_;  ///< If there are any, these are the offsets.
};

}  // namespace cubefold::reference
