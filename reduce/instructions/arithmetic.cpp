// Sum, Mean and Prod.
#include <cubefold/reduce/instructions/builtin.h>

namespace cubefold {
namespace {

Type widest_integer(Type input) { return input.is_unsigned() ? u64 : i64; }

/// Floats keep the default types. Integers wrap in 64 bits, or in 32 where the output keeps no more.
struct Wrapping : Instruction {
  Type output_type(Type input) const override { return input.is_float() ? input : widest_integer(input); }
  Type accumulation_type(Type input, Type output) const override {
    if (input.is_float()) return Instruction::accumulation_type(input, output);
    if (output.is_integer() && output.bytes() < 4) return u32;
    return output.is_integer() ? output : widest_integer(input);
  }
};

struct Prod final : Wrapping {
  std::string name() const override { return "prod"; }
  State identity(Types t) const override { return {constant(t.accumulation, 1)}; }
  State lift(Value x, Value /*index*/) const override { return {x}; }
  State combine(State a, State b) const override { return {a[0] * b[0]}; }

  /// The product of four bytes, or of two 16-bit integers, is exact in 32 bits.
  State step(State s, const Tile& tile) const override {
    const Type input = tile.types.input;
    if (input.is_float() || input.bytes() > 2 || tile.types.accumulation.is_float())
      return Wrapping::step(s, tile);
    const Values lines =
        each(tile.padded(1), [&](const Value& x) { return cast(input.is_signed() ? i32 : u32, x); });
    Values products;
    for (int first = 0; first < tile.size; first += 4 / input.bytes()) {
      const Values few(lines.begin() + first, lines.begin() + std::min(first + 4 / input.bytes(), tile.size));
      products.push_back(cast(tile.types.accumulation, tree(few, std::multiplies())));
    }
    return {s[0] * tree(products, std::multiplies())};
  }
};

struct Sum : Wrapping {
  std::string name() const override { return "sum"; }
  Traits traits() const override { return {.is_sum = true}; }
  State identity(Types t) const override { return {constant(t.accumulation, 0)}; }
  State lift(Value x, Value /*index*/) const override { return {x}; }
  State combine(State a, State b) const override { return {a[0] + b[0]}; }

  // Narrow integers are added in the narrowest lanes that cannot overflow: 16 bits within a tile of bytes,
  // and 32 across tiles.
  static_assert(TileShape::max_lines * 255 < 1 << 15 &&
                TileShape::max_steps * TileShape::max_lines < 1 << 15);
  static bool is_narrow(Type input) { return !input.is_float() && input.bytes() <= 2; }

  State begin(const TileShape& shape) const override {
    return is_narrow(shape.types.input) ? State{constant(i32.line(shape.lanes), 0)} : Wrapping::begin(shape);
  }
  State step(State s, const Tile& tile) const override {
    if (!is_narrow(tile.types.input)) return Wrapping::step(s, tile);
    // Signed bytes are raised to unsigned ones, which widen more cheaply.
    const bool is_raised = tile.types.input == i8;
    const State lines = each(tile.padded(0), [&](const Value& line) {
      if (line.type().element_bytes() == 2) return cast(i32, line);
      return cast(u16, is_raised ? bitcast(u8, line) ^ 128 : line);
    });
    return {s[0] + cast(i32, tree(lines, std::plus())) - (is_raised ? 128 * tile.size : 0)};
  }
  State end(State s, const TileShape& shape) const override { return {cast(shape.types.accumulation, s[0])}; }
};

struct Mean final : Sum {
  std::string name() const override { return "mean"; }
  Traits traits() const override { return {}; }
  Empty when_empty(Types t) const override {
    return t.output.is_float() && t.accumulation.is_float() ? Empty::Finished : Empty::Refused;
  }
  Type output_type(Type input) const override { return input.is_float() ? input : f64; }
  Type accumulation_type(Type input, Type output) const override {
    if (input.is_float()) return Sum::accumulation_type(input, output);
    return output.is_float() ? f64 : widest_integer(input);
  }
  State finish(State s, Value count) const override {
    // In a type that holds any count, whatever the caller chose to accumulate in.
    const Type sum = s[0].type();
    const Type wide = sum.is_float() ? (sum.element_bytes() < 4 ? f32 : sum) : widest_integer(sum);
    return {cast(wide, s[0]) / cast(wide, count)};
  }
};

}  // namespace

const Operation& ops::sum() { return the_operation<Sum>(); }
const Operation& ops::mean() { return the_operation<Mean>(); }
const Operation& ops::prod() { return the_operation<Prod>(); }

}  // namespace cubefold
