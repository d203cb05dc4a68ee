// Sum, Mean and Prod.
#include <cubefold/reduce/fuse.h>
#include <cubefold/reduce/operation/instructions/builtin.h>
#include <cubefold/reduce/operation/instructions/floats.h>

namespace cubefold {
namespace {

Type widest_integer(Type input) { return input.is_unsigned() ? u64 : i64; }

/// Integers wrap in 64 bits, or in 32 where the output keeps no more. Into a float they are counted as
/// floats.
struct Wrapping : Instruction {
  Type output_type(Type input) const override { return input.is_float() ? input : widest_integer(input); }
  Type accumulation_type(Type input, Type output) const override {
    if (input.is_float() || output.is_float()) return Instruction::accumulation_type(input, output);
    if (output.is_integer() && output.bytes() < 4) return u32;
    return output.is_integer() ? output : widest_integer(input);
  }
  Type converted_type(Type input, Type output) const override {
    if (output.is_bool()) return boolean;
    return input.is_float() && output.is_integer() ? (output == u64 ? u64 : i64) : input;
  }
};

/// The state is a significand near 1 and an exponent, so that no partial product overflows or underflows.
struct FloatProd final : Instruction {
  std::string name() const override { return "prod"; }
  State identity(Types t) const override { return {widened(constant(t.accumulation, 1)), constant(i64, 0)}; }
  State lift(Value x, Value /*index*/) const override { return with_long_exponent(split(widened(x))); }
  State combine(State a, State b) const override {
    const State both = with_long_exponent(split(a[0] * b[0]));
    return {both[0], a[1] + b[1] + both[1]};
  }
  State finish(State s, Value count) const override { return finish_as(s[0].type(), s, count); }
  State finish_as(Type output, State s, Value /*count*/) const override {
    return {times_power_of_two(output == f64 ? cast(f64, s[0]) : s[0], s[1])};
  }

  /// A walk is short enough for an exponent of 32 bits, and four significands multiply with no underflow.
  State begin(const TileShape& shape) const override {
    return splat({identity(shape.types)[0], constant(i32, 0)}, shape.lanes);
  }
  State step(State s, const Tile& tile) const override {
    Values exponents{s[1]};
    const auto significand = [&](const Value& x) {
      const State parts = split(x);
      exponents.push_back(parts[1]);
      return parts[0];
    };
    const Values factors = each(tile.padded(1), [&](const Value& x) {
      return significand(widened(cast(tile.types.accumulation, x)));
    });
    Values products;
    for (std::size_t first = 0; first < factors.size(); first += 4) {
      const Value four =
          tree(factors.part(first, std::min<std::size_t>(4, factors.size() - first)), std::multiplies());
      products.push_back(factors.size() <= 4 ? four : significand(four));
    }
    const Value product = significand(s[0] * tree(products, std::multiplies()));
    return {product, tree(exponents, std::plus())};
  }
  State end(State s, const TileShape& /*shape*/) const override { return with_long_exponent(s); }

  static State with_long_exponent(const State& s) { return {s[0], cast(i64, s[1])}; }

  /// x as significand * 2^exponent. Inverting the upper bits of x's exponent makes a power of two that is
  /// never 0 or infinite, and brings a normal x between 1/2 and 8. Zeros, infinities and NaN stay what they
  /// are.
  static State split(const Value& x) {
    const FloatFormat format(x.type());
    const Value factor =
        (~bits_of(x) & (format.exponent_mask - 3 * format.exponent_unit)) | format.exponent_unit;
    return {x * bitcast(x.type(), factor), format.bias - cast(i32, factor >> format.fraction_bits)};
  }
};

class Prod final : public Wrapping {
 public:
  std::string name() const override { return "prod"; }
  const Instruction& for_types(Types t) const override {
    return t.accumulation.is_float() ? static_cast<const Instruction&>(floats_) : *this;
  }
  State identity(Types t) const override { return {constant(t.accumulation, 1)}; }
  State lift(Value x, Value /*index*/) const override { return {x}; }
  State combine(State a, State b) const override { return {a[0] * b[0]}; }

  /// The product of the others, which a zero does not hide.
  Values gradient(const Backward& all) const override {
    const Value is_zero = all.elements[0] == 0, factor = select(is_zero, 1, all.elements[0]);
    const Value other_zeros = fold(ops::count_nonzero(), is_zero) - cast(i64, is_zero);
    return {select(other_zeros > 0, 0, fold(ops::prod(), factor) / factor) * all.gradients[0]};
  }

  /// The product of four bytes, or of two 16-bit integers, is exact in 32 bits.
  State step(State s, const Tile& tile) const override {
    const Type input = tile.types.input;
    if (input.bytes() > 2) return Wrapping::step(s, tile);
    const Values lines =
        each(tile.padded(1), [&](const Value& x) { return cast(input.is_signed() ? i32 : u32, x); });
    Values products;
    for (int first = 0; first < tile.size; first += 4 / input.bytes()) {
      const Values few(lines.begin() + first, lines.begin() + std::min(first + 4 / input.bytes(), tile.size));
      products.push_back(cast(tile.types.accumulation, tree(few, std::multiplies())));
    }
    return {s[0] * tree(products, std::multiplies())};
  }

 private:
  FloatProd floats_;
};

struct Sum : Wrapping {
  std::string name() const override { return "sum"; }
  Traits traits() const override { return {.is_sum = true}; }
  State identity(Types t) const override { return {constant(t.accumulation, 0)}; }
  State lift(Value x, Value /*index*/) const override { return {x}; }
  State combine(State a, State b) const override { return {a[0] + b[0]}; }

  Values gradient(const Backward& sum) const override { return sum.gradients; }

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
  Values gradient(const Backward& mean) const override { return {mean.gradients[0] / mean.count}; }
  Empty when_empty(Types t) const override {
    return t.output.is_float() && t.accumulation.is_float() ? Empty::Finished : Empty::Refused;
  }
  Type output_type(Type input) const override { return input.is_float() ? input : f64; }
  Type accumulation_type(Type input, Type output) const override {
    if (input.is_float()) return Sum::accumulation_type(input, output);
    return output.is_float() ? f64 : widest_integer(input);
  }
  Type converted_type(Type input, Type output) const override {
    return output.is_bool() ? input : Sum::converted_type(input, output);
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
