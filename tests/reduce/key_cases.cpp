#include "reduce/key_cases.h"

#include <utility>

namespace cubefold::test {

Case by_key(Case c, std::int64_t size, KeySpread spread) {
  c.options.keys = Keys{size};
  if (!c.options.axes) c.options.axes = Axes{0};
  Random random(c.seed);
  const std::int64_t count = reduced_count(c);
  const auto key_at = [&](std::int64_t i) {
    const std::int64_t even = random.below(size);
    switch (spread) {
      case KeySpread::Holed: return random.one_in(4) ? -1 - even : even - (even % 3 == 1 ? 1 : 0);
      case KeySpread::Skewed: return even >> random.below(12);
      case KeySpread::One: return size / 2;
      case KeySpread::Even: break;
      case KeySpread::Sorted: return i * size / count;
    }
    return even;
  };
  for (std::int64_t i = 0; i < count; ++i) c.keys.push_back(key_at(i));
  return c;
}

Case grouped(Case c) {
  c.options.keys.value().are_grouped = true;
  return c;
}

Case gathered(Case c, std::int64_t rows) {
  Random random(~c.seed);
  c.indices.resize(std::exchange(c.input.shape.at(c.options.axes.value_or(Axes{0})[0]), rows));
  for (std::int64_t& index : c.indices) index = random.below(rows);
  c.options.gather = true;
  return c;
}

}  // namespace cubefold::test
