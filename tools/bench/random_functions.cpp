#include "bench/random_functions.h"

#include "bench/random_extents.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

namespace cubefold::bench {
namespace {

/// The rows that models give a function.
struct Rows {
  Range lengths;  ///< The usual ones, along the last axis.
  int aligned;    ///< The percentage whose length is round.
  int last_axis;  ///< The percentage that lie along the last axis.
};
constexpr Rows scores{{32, 8192}, 60, 75};
constexpr Rows classes{{1000, 262'144}, 50, 80};
constexpr Rows features{{64, 16'384}, 85, 90};

constexpr Range any_length{3, 1'000'000};
constexpr Range channel_lengths{3, 2048};

struct Function {
  std::string_view name;
  int odds;
  Rows rows;  ///< group_norm has images instead.
};
constexpr std::array<Function, 8> functions{{
    {"softmax", 5, scores},
    {"log_softmax", 1, classes},
    {"rms_norm", 3, features},
    {"add_rms_norm", 2, features},
    {"layer_norm", 4, features},
    {"group_norm", 2, {}},
    {"cross_entropy", 2, classes},
    {"quantize", 1, features},
}};

/// The cells of a line that follow its type.
struct Layout {
  Extents shape;
  std::string view = "-";
  std::string axes = "-";
  std::string parameter = "-";
};

Layout draw_rows(Dice& dice, const Rows& rows, double elements) {
  const bool is_last = dice.percent(rows.last_axis);
  const Range usual = is_last ? rows.lengths : channel_lengths;
  const Range lengths = dice.percent(75) ? usual : any_length;
  const std::int64_t length = draw_extent(dice, lengths, is_last ? elements : elements / 2, rows.aligned);
  const std::int64_t count = remaining_extent(elements, {length});
  if (is_last) return {.shape = {count, length}, .axes = "1"};
  if (dice.percent(30)) return {.shape = {length, count}, .axes = "0"};
  const std::int64_t inner = draw_extent(dice, {2, 262'144}, static_cast<double>(count), rows.aligned);
  return {.shape = {remaining_extent(elements, {length, inner}), length, inner}, .axes = "1"};
}

Layout draw_images(Dice& dice, double elements) {
  const std::int64_t channels = dice.one_of(std::array{64, 96, 128, 256, 320, 512, 640, 1024, 1280, 2048});
  const std::string groups = dice.one_of(std::array{"32", "32", "32", "32", "32", "16", "8", "1"});
  const std::int64_t side =
      draw_extent(dice, {7, 512}, std::sqrt(elements / static_cast<double>(channels)), 70);
  const std::int64_t batch = remaining_extent(elements, {channels, side, side});
  if (dice.percent(60)) return {.shape = {batch, channels, side, side}, .parameter = groups};
  return {.shape = {batch, side, side, channels}, .view = "perm:0,3,1,2", .parameter = groups};
}

Layout draw_layout(Dice& dice, const Function& function, double elements) {
  if (function.name == "group_norm") return draw_images(dice, elements);
  Layout layout = draw_rows(dice, function.rows, elements);
  if (function.name == "quantize" && dice.percent(60)) {
    // The reference takes only blocks that divide the row.
    const std::int64_t block = dice.one_of(std::array{128, 128, 32});
    std::int64_t& length = layout.shape[layout.axes == "0" ? 0 : 1];
    length = (length + block - 1) / block * block;
    layout.parameter = std::to_string(block);
  }
  return layout;
}

}  // namespace

std::function<std::string(double bytes)> choose_function(Dice& dice, const std::string& family) {
  std::vector<Function> choices;
  for (const Function& function : functions) {
    const bool has_derivative = function.name != "quantize";
    if (family == "forward" || has_derivative) choices.insert(choices.end(), function.odds, function);
  }
  const Function function = dice.one_of(choices);
  const Type type = dice.one_of(std::array{bf16, bf16, bf16, f32, f32, f16});
  return [=, &dice](double bytes) {
    const Layout layout = draw_layout(dice, function, bytes / type.bytes());
    return fmt::format("{}\t{}\t{}\t{}\t{}\t{}\t{}\n", family, function.name, to_string(type),
                       shape_text(layout.shape), layout.view, layout.axes, layout.parameter);
  };
}

}  // namespace cubefold::bench
