#include "bench/random_keys.h"

#include "bench/random_extents.h"

#include <fmt/format.h>

#include <array>
#include <string_view>

namespace cubefold::bench {
namespace {

/// The percentage of widths that are round.
constexpr int aligned = 70;

std::string draw_spread(Dice& dice, double rows) {
  const std::string_view kind = dice.one_of(std::array{"uniform", "uniform", "zipf", "zipf", "sorted"});
  return fmt::format("{}:{}", kind, draw_extent(dice, {2, 1e7}, rows, 0));
}

std::string draw_bags(Dice& dice, double rows) {
  const std::string_view kind = dice.percent(50) ? "uniform" : "pareto";
  const std::int64_t length = draw_extent(dice, {2, 256}, rows, 0);
  const std::int64_t table = draw_extent(dice, {rows / 4, rows * 2}, rows * 2, 0);
  return fmt::format("{}:{}/table:{}", kind, length, std::max<std::int64_t>(table, 1));
}

}  // namespace

std::function<std::string(double bytes)> choose_keyed(Dice& dice, const std::string& family) {
  const bool is_keyed = family == "keyed";
  const std::string_view name = dice.one_of(std::array{"sum", "sum", "sum", "mean", "max"});
  const Type type = dice.one_of(std::array{f32, f32, f32, bf16, f16});
  const bool has_rows = !is_keyed || dice.percent(60);
  return [=, &dice](double bytes) {
    const double elements = bytes / type.bytes();
    Extents shape;
    if (has_rows)
      shape = {draw_extent(dice, is_keyed ? Range{2, 4096} : Range{8, 1024}, elements / 8, aligned)};
    shape.insert(shape.begin(), remaining_extent(elements, shape));
    const auto rows = static_cast<double>(shape[0]);
    return fmt::format("{}\t{}\t{}\t{}\t-\t0\t{}\n", family, name, to_string(type), shape_text(shape),
                       is_keyed ? draw_spread(dice, rows) : draw_bags(dice, rows));
  };
}

}  // namespace cubefold::bench
