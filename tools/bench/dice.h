// A sequence of random draws that follows from a seed.
#pragma once

#include <cubefold/reduce/tensor.h>

#include "bench/random.h"

#include <cstdint>
#include <iterator>
#include <numeric>
#include <utility>

namespace cubefold::bench {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : position_(random_bits(seed)) {}

  /// Both ends included.
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(random_bits(position_++) % (most - least + 1));
  }
  bool percent(int chance) { return between(1, 100) <= chance; }
  double fraction() { return uniform(random_bits(position_++)); }
  template <class Items>
  auto one_of(const Items& items) {
    return items[between(0, std::ssize(items) - 1)];
  }
  Axes permutation(int rank) {
    Axes order(rank);
    std::iota(order.begin(), order.end(), 0);
    for (int i = 1; i < rank; ++i) std::swap(order[i], order[between(0, i)]);
    return order;
  }

 private:
  std::uint64_t position_;
};

}  // namespace cubefold::bench
