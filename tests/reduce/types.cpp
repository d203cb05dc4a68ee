// The accumulation, output and index types that a caller may ask for.
#include "reduce/plans.h"
#include "support/trial.h"

#include <doctest/doctest.h>

namespace cubefold::test {
namespace {

TEST_SUITE_BEGIN("device");

struct Typing {
  Named operation;
  Type input;
  Options options;
};

/// Along rows, and down columns with a split, whose partial results must not be rounded to the output's type.
void check_typings(const std::vector<Typing>& typings) {
  std::size_t turn = 0;
  for (const Typing& typing : typings) {
    Case c{typing.operation, {typing.input, {5, 1040}}, typing.options};
    c.options.axes = {1};
    Trial(c).check(rotate(strategies_of(c), turn));

    c.input.shape = {1040, 8};
    c.options.axes = {0};
    c.output_layout = OutputLayout::Dropped;
    const std::vector<std::string> plans = split_plans_of(c);
    REQUIRE_FALSE(plans.empty());
    Trial(c).check(rotate(plans, turn++));
  }
}

TEST_CASE("floats are accumulated as asked and rounded once") {
  check_typings({{{"sum"}, f16, {.output_type = f32}},
                 {{"sum"}, f32, {.output_type = bf16}},
                 {{"sum"}, f64, {.output_type = f16}},
                 {{"sum"}, f32, {.accumulation_type = f64, .output_type = f64}},
                 {{"mean"}, bf16, {.accumulation_type = f64}},
                 {{"prod"}, f16, {.output_type = f32}},
                 {{"max"}, bf16, {.output_type = f32}}});
}

TEST_CASE("integers wrap in 64 bits, unless the output is a float") {
  check_typings({{{"sum"}, i8, {.output_type = i32}},
                 {{"sum"}, u8, {.output_type = u8}},
                 {{"sum"}, boolean, {.output_type = i32}},
                 {{"sum"}, i32, {.output_type = f64}},
                 {{"sum"}, i32, {.accumulation_type = i32, .output_type = i64}},
                 {{"sum"}, i16, {.accumulation_type = f32, .output_type = f32}},
                 {{"prod"}, i16, {.output_type = i16}},
                 {{"min"}, i8, {.output_type = i32}},
                 {{"maxabs"}, i8, {.output_type = i32}}});
}

TEST_CASE("a mean of integers is truncated only if its output is an integer") {
  check_typings({{{"mean"}, i8, {.output_type = i8}},
                 {{"mean"}, i32, {.output_type = i32}},
                 {{"mean"}, u16, {.output_type = u64}},
                 {{"mean"}, i16, {.output_type = f32}}});
}

TEST_CASE("indices come in the type asked for") {
  check_typings({{{"argmax"}, f32, {.index_type = i32}},
                 {{"argmin"}, u8, {.index_type = u32}},
                 {{"max", {.with_indices = true}}, f16, {.index_type = u64}},
                 {{"topk", {.k = 2, .with_indices = true}}, i16, {.index_type = i32}}});
}

TEST_SUITE_END();

}  // namespace
}  // namespace cubefold::test
