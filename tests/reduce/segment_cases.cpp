#include "reduce/segment_cases.h"

#include "reduce/plans.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/launch.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace cubefold::test {

namespace {

/// An output is wholly written if it comes out the same whatever it held before.
void check_refused(const Reduction& reduction, const std::vector<const void*>& inputs,
                   std::string_view words) {
  std::vector<Memory> outputs;
  std::vector<void*> to;
  for (const TensorSpec& spec : reduction.outputs())
    to.push_back(outputs.emplace_back(device(), element_count(spec.shape) * spec.type.bytes()).data());
  std::set<std::vector<char>> results;
  for (const std::uint8_t dirt : {0x11, 0x77}) {
    device().fill(to.back(), dirt, outputs.back().bytes());
    if (!device().info().target.is_gpu())
      return check_error(ErrorCode::Invalid, {words}, [&] { reduction.run(inputs, to); });
    reduction.run(inputs, to);
    check_error(ErrorCode::Invalid, {words}, [] { device().synchronize(); });
    results.insert(outputs.back().read<char>());
  }
  CHECK(results.size() == 1);
}

}  // namespace

Extents offsets_of(const Extents& lengths) {
  Extents offsets{0};
  std::partial_sum(lengths.begin(), lengths.end(), std::back_inserter(offsets));
  return offsets;
}

Extents mixed_lengths(std::int64_t extent, std::uint64_t seed) {
  Random random(seed);
  Extents lengths;
  for (std::int64_t left = extent; left > 0; left -= lengths.back()) {
    if (lengths.size() == 9) lengths.resize(50, 0);
    const std::int64_t longest = random.pick(std::array<std::int64_t, 6>{3, 3, 9, 9, 40, extent / 12 + 1});
    lengths.push_back(std::min(left, lengths.size() == 4 ? extent / 3 : random.below(longest)));
  }
  return lengths;
}

Case cut_at(Case c, const Extents& offsets, Form form, Type type) {
  c.options.segments = Segments{form};
  c.bounds_type = type;
  c.bounds = {offsets};
  if (form == Form::Bounds)
    c.bounds = {{offsets.begin(), offsets.end() - 1}, {offsets.begin() + 1, offsets.end()}};
  return c;
}

Case cut(Case c, Form form, Type type) {
  if (form != Form::Size) return cut_at(c, offsets_of(mixed_lengths(c.input.shape[0], c.seed)), form, type);
  c.options.segments = {form, 37};
  return c;
}

void check_bad_bounds(const Named& operation, const Extents& shape, Form form, Type type) {
  const std::int64_t n = shape[0];
  const auto highest = static_cast<std::int64_t>(highest_bits(type));
  Random random(1);
  Extents anything(300);
  std::ranges::generate(anything, [&] { return random.below(3 * n) - n; });
  std::vector<Extents> cases{{-5, -1, n / 2, n},
                             {0, n / 2, n + 1, n + 999},
                             {n + 1, n, 7, 3, 0},
                             {0, n, 0, n, 0, n, 0, n + 1},
                             {highest, 0, highest, ~highest, 1, highest},
                             anything};
  if (form == Form::Offsets) {
    Extents shuffled(300);
    std::ranges::generate(shuffled, [&] { return random.below(n); });
    cases.insert(cases.end(), {{0, n / 2, n / 10, n}, shuffled});
  }
  for (const Extents& offsets : cases) {
    const Case c = cut_at({operation, {f32, shape}}, offsets, form, type);
    const DeviceTensor input = small_numbers(c.input, 1);
    const std::vector<DeviceTensor> bounds = bounds_of(c);
    std::vector<const void*> from{input.data()};
    for (const DeviceTensor& each : bounds) from.push_back(each.data());
    for (const std::string& plan : plans_of(c)) {
      INFO(describe(c), " under ", plan);
      check_refused(Reduction(device(), request_of(c, plan)), from,
                    form == Form::Offsets ? "offsets[" : "s[");
    }
  }
}

}  // namespace cubefold::test
