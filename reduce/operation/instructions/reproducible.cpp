// A sum and a mean whose bits do not depend on the order of the elements.
//
// The number line is cut into fixed bins, each 2^20 times the one below, and an element is rounded into one
// signed digit for each bin. A state holds the highest bin that any element has reached, and the integer sums
// of the digits in it and the few below. Digits depend on the element alone and integers add exactly, so
// `combine` is exactly associative. Infinities and NaN add up in a value of their own.
#include <cubefold/reduce/operation/instructions/builtin.h>
#include <cubefold/reduce/operation/instructions/floats.h>

#include <cmath>
#include <limits>

namespace cubefold {
namespace {

constexpr int bin_bits = 20;

/// The bins of f32 or f64.
struct Bins : FloatFormat {
  explicit Bins(Type real)
      : FloatFormat(real),
        kept(type == f64 ? 5 : 3),
        first_unit(1 - bias - fraction_bits + (kept - 1) * bin_bits) {}

  /// The least bin in which the digit of a value of this magnitude is at most 2^19, and those above are 0.
  Value top(const Value& magnitude) const {
    const Value exponent = cast(u32, bits_of(magnitude) >> fraction_bits) & (2 * bias + 1);
    return (max(exponent, bias + first_unit - 1) - (bias + first_unit - 1)) / bin_bits;
  }

  /// The exponent of a bin's unit.
  Value unit(const Value& bin) const { return cast(i32, bin) * bin_bits + first_unit; }
  /// The sums of the lines' digits, from bin `top` down. Adding a large constant rounds a value to the bin's
  /// unit, and leaves the digit in the low bits.
  Values digit_sums(const Values& lines, const Value& top) const {
    const Value scale = power_of_two(-unit(top));
    Values rests = each(lines, [&](const Value& x) { return x * scale; });
    Values sums;
    for (int bin = 0; bin < kept; ++bin) {
      const double rounder = std::ldexp(1.5, fraction_bits - bin * bin_bits);
      Values digits;
      for (Value& rest : rests) {
        const Value rounded = rest + rounder;
        digits.push_back(cast(u32, bits_of(rounded)));
        rest = rest - (rounded - rounder);
      }
      const auto rounders = static_cast<std::uint32_t>(encode(type, rounder) * lines.size());
      sums.push_back(cast(i64, bitcast(i32, tree(digits, std::plus()) - rounders)));
    }
    return sums;
  }

  int kept;        ///< Enough to reach 2^-40 of the largest f32, or 2^-80 of the largest f64.
  int first_unit;  ///< The exponent of bin 0's unit, which puts the last kept bin at the least denormal.
};

/// The state is the sum of what is not finite, the top bin, and the sums of digits.
class Reproducible final : public Variant {
 public:
  explicit Reproducible(bool is_mean) : Variant(is_mean ? ops::mean() : ops::sum()), is_mean_(is_mean) {}
  std::string name() const override { return plain().name(); }
  Traits traits() const override { return {.max_count = std::int64_t{1} << (63 - bin_bits)}; }
  Empty when_empty(Types t) const override { return plain().when_empty(t); }
  Type converted_type(Type input, Type output) const override {
    return plain().converted_type(input, output);
  }
  /// Integers add exactly as it is.
  const Instruction& for_types(Types t) const override { return t.accumulation.is_float() ? *this : plain(); }

  State identity(Types t) const override {
    const Type real = widened(constant(t.accumulation, 0)).type();
    State s(first_sum + Bins(real).kept, constant(i64, 0));
    s[0] = constant(real, 0);
    s[1] = constant(u32, 0);
    return s;
  }

  State lift(Value x, Value /*index*/) const override { return gather({widened(x)}, constant(u32, 0)); }

  State combine(State a, State b) const override {
    State s{a[0] + b[0], max(a[1], b[1])};
    for (std::size_t i = first_sum; i < a.size(); ++i) s.push_back(aligned(a, s[1], i) + aligned(b, s[1], i));
    return s;
  }

  State step(State s, const Tile& tile) const override {
    const Values lines =
        each(tile.padded(0), [&](const Value& x) { return widened(cast(tile.types.accumulation, x)); });
    State next = gather(lines, s[1]);
    next[0] = next[0] + s[0];
    for (std::size_t i = first_sum; i < s.size(); ++i) next[i] = next[i] + aligned(s, next[1], i);
    return next;
  }

  State finish(State s, Value count) const override {
    // With the carries moved up, each digit is less than half a unit of the next, and nothing cancels.
    constexpr int half_unit = 1 << (bin_bits - 1);
    Value carry = constant(i64, 0);
    Value below = constant(f64, 0);
    for (std::size_t i = s.size() - 1; i > first_sum; --i) {
      const Value sum = s[i] + carry;
      carry = (sum + half_unit) >> bin_bits;
      below = (below + cast(f64, sum - (carry << bin_bits))) * std::ldexp(1.0, -bin_bits);
    }
    Value total = cast(f64, s[first_sum] + carry) + below;
    if (is_mean_) total = total / cast(f64, count);
    total = select(s[0] == 0, total * Bins(f64).power_of_two(Bins(s[0].type()).unit(s[1])), cast(f64, s[0]));
    return {
        select(is_nan(total), std::numeric_limits<double>::quiet_NaN(), total)};  // one NaN on every device
  }

 private:
  static constexpr std::size_t first_sum = 2;

  /// The state of some lines, whose top bin is at least `least`.
  static State gather(const Values& lines, const Value& least) {
    const Bins bins(lines[0].type());
    const Value high = tree(lines, larger);
    const Value low = tree(lines, smaller);
    const Value magnitude = max(abs(high), abs(low));
    State s{select(magnitude < highest(bins.type), 0, high + low), max(bins.top(magnitude), least)};
    for (const Value& sum : bins.digit_sums(lines, s[1])) s.push_back(sum);
    return s;
  }

  /// What a state has for position i, once its bins are counted from `top`.
  static Value aligned(const State& s, const Value& top, std::size_t i) {
    const Value behind = top - s[1];
    Value sum = constant(s[i].type(), 0);
    for (std::size_t shift = 0; shift + first_sum <= i; ++shift)
      sum = select(behind == shift, s[i - shift], sum);
    return sum;
  }

  bool is_mean_;
};

}  // namespace

const Operation& ops::reproducible_sum() { return the_operation<Reproducible, false>(); }
const Operation& ops::reproducible_mean() { return the_operation<Reproducible, true>(); }

}  // namespace cubefold
