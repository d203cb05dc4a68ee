// Max, Min and MaxAbs, and the forms that say where the extreme is.
#include <cubefold/reduce/fuse.h>
#include <cubefold/reduce/operation/instructions/builtin.h>

namespace cubefold {
namespace {

using enum Direction;

/// As in PyTorch and JAX, elements that tie for an extreme share its gradient.
Value shared_among_ties(const Value& is_extreme, const Value& gradient) {
  return select(is_extreme, gradient / cast(gradient.type(), fold(ops::count_nonzero(), is_extreme)), 0);
}

class Extreme final : public Instruction {
 public:
  explicit Extreme(Direction direction) : direction_(direction) {}
  std::string name() const override { return direction_ == Largest ? "max" : "min"; }
  Traits traits() const override { return {.keeps_input_type = true}; }
  Empty when_empty(Types /*t*/) const override { return Empty::IdentityOnRequest; }
  State identity(Types t) const override { return {worst(direction_, t.input)}; }
  State lift(Value x, Value /*index*/) const override { return {x}; }
  State combine(State a, State b) const override { return {extreme(direction_, a[0], b[0])}; }
  State finish_as(Type output, State s, Value count) const override {
    return {extreme_as(output, direction_, s[0], count == 0)};
  }
  Values gradient(const Backward& best) const override {
    return {shared_among_ties(best.elements[0] == best.results[0], best.gradients[0])};
  }

 private:
  Direction direction_;
};

struct MaxAbs final : Instruction {
  static Type magnitude(Type input) { return input.is_signed() ? unsigned_twin(input) : input; }

  std::string name() const override { return "maxabs"; }
  Traits traits() const override { return {.keeps_input_type = true}; }
  Type output_type(Type input) const override { return magnitude(input); }
  State identity(Types t) const override { return {constant(magnitude(t.input), 0)}; }
  State lift(Value x, Value /*index*/) const override {
    return {x.type().is_bool() ? x : bitcast(magnitude(x.type()), abs(x))};
  }
  State combine(State a, State b) const override { return {max(a[0], b[0])}; }
  Values gradient(const Backward& best) const override {
    const Value& x = best.elements[0];
    const Value share = shared_among_ties(abs(x) == best.results[0] && x != 0, best.gradients[0]);
    return {select(x < 0, -share, share)};
  }
};

/// The state is an element and its index: the first NaN, or else the first of the best.
class ArgExtreme final : public Instruction {
 public:
  ArgExtreme(Direction direction, bool with_value) : direction_(direction), with_value_(with_value) {}
  std::string name() const override {
    return std::string(with_value_ ? "" : "arg") + (direction_ == Largest ? "max" : "min");
  }
  Traits traits() const override {
    return {.results = with_value_ ? std::vector{Result::Value, Result::Index} : std::vector{Result::Index},
            .keeps_input_type = true};
  }
  Empty when_empty(Types /*t*/) const override { return Empty::Refused; }

  State identity(Types t) const override { return {worst(direction_, t.input), highest(t.index)}; }
  State lift(Value x, Value index) const override { return {x, index}; }
  State combine(State a, State b) const override {
    return select(beats(a[0], b[0]) || (!beats(b[0], a[0]) && a[1] < b[1]), a, b);
  }
  State append(State a, State b) const override { return select(beats(b[0], a[0]), b, a); }
  State finish(State s, Value /*count*/) const override { return with_value_ ? s : State{s[1]}; }
  State finish_as(Type output, State s, Value count) const override {
    return finish({extreme_as(output, direction_, s[0], count == 0), s[1]}, count);
  }

  Values gradient(const Backward& best) const override {
    return {select(cast(i64, best.index) == best.results.back(), best.gradients[0], 0)};
  }

  /// Later tiles lose ties, so a tile needs no comparing of indices.
  State step(State s, const Tile& tile) const override {
    const Values lines = tile.padded(worst(direction_, tile.types.input));
    const Type type = tile.types.input;
    State best = type.bytes() >= 4                        ? best_word(lines, tile)
                 : type.is_integer() && type.bytes() == 1 ? best_byte(lines, tile)
                                                          : best_packed(lines, tile);
    best[1] = tile.indices[0] + best[1];
    return select(beats(best[0], s[0]) || s[1] == highest(tile.types.index), best, s);
  }

 private:
  Value best_value(const Values& lines) const {
    return tree(lines, [&](const Value& a, const Value& b) { return extreme(direction_, a, b); });
  }

  /// Each line with its offset.
  static std::vector<State> entrants(const Values& lines, const TileShape& shape) {
    std::vector<State> all;
    for (int i = 0; i < shape.size; ++i)
      all.push_back({lines[i], constant(shape.types.index.line(shape.lanes), shape.offset(i))});
    return all;
  }

  // Each of these three gives the best element of a tile, and the offset of the first line that has it.

  State best_word(const Values& lines, const TileShape& shape) const {
    return tree(entrants(lines, shape), [&](const State& a, const State& b) { return append(a, b); });
  }

  /// The extreme first, which packed instructions can take, and then the search for it.
  State best_packed(const Values& lines, const TileShape& shape) const {
    const Value best = best_value(lines);
    const std::vector<State> all = entrants(lines, shape);
    State found = all.back();
    for (int i = shape.size - 2; i >= 0; --i)
      found = select(lines[i] == best || is_nan(lines[i]), all[i], found);
    // Without the value among the results, its sign of zero and its NaN payload do not matter.
    return {with_value_ ? found[0] : best, found[1]};
  }

  /// A byte above its line's number makes a 16-bit key, and the extreme of those tells both.
  State best_byte(const Values& lines, const TileShape& shape) const {
    const Type key = shape.types.input.is_signed() ? i16 : u16;
    const int flip = direction_ == Largest ? 255 : 0;
    Values keys;
    for (const Value& line : lines)
      keys.push_back(bitcast(key, cast(u16, bits_of(line)) << 8 | (keys.size() ^ flip)));
    const Value best = best_value(keys);
    return {cast(shape.types.input, best >> 8), shape.offset(cast(shape.types.index, (best & 255) ^ flip))};
  }

  Value beats(const Value& a, const Value& b) const {
    return !(direction_ == Largest ? a <= b : a >= b) && !is_nan(b);
  }

  Direction direction_;
  bool with_value_;
};

}  // namespace

const Operation& ops::max() { return the_operation<Extreme, Largest>(); }
const Operation& ops::min() { return the_operation<Extreme, Smallest>(); }
const Operation& ops::minmax() {
  return kept([] { return renamed(together({min(), max()}), "minmax"); });
}
const Operation& ops::maxabs() { return the_operation<MaxAbs>(); }
const Operation& ops::argmax() { return the_operation<ArgExtreme, Largest, false>(); }
const Operation& ops::argmin() { return the_operation<ArgExtreme, Smallest, false>(); }
const Operation& ops::max_with_index() { return the_operation<ArgExtreme, Largest, true>(); }
const Operation& ops::min_with_index() { return the_operation<ArgExtreme, Smallest, true>(); }

}  // namespace cubefold
