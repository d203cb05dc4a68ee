#include <cubefold/ir/fail.h>
#include <cubefold/reduce/instruction.h>
#include <cubefold/reduce/operation/fold.h>

namespace cubefold {

State splat(const State& state, int lanes) {
  return each(state, [&](const Value& value) { return splat(value, lanes); });
}

Value TileForm::offset(const Value& line) const { return line / run * run_step + line % run * step; }

Values Tile::padded(const Operand& fill) const {
  Values result;
  for (int i = 0; i < size; ++i) result.push_back(select(valid[i], lines[i], fill));
  return result;
}

Value Tile::count(Type type) const {
  return tree(each(valid, [&](const Value& holds) { return select(holds, constant(type, 1), 0); }),
              std::plus());
}

State Instruction::lift(Value /*x*/, Value /*index*/) const {
  invalid("it has no lift: write one, or lift_all for several inputs");
}

State Instruction::lift_all(Values x, Value index) const {
  if (x.size() > 1) invalid("it reads {} inputs, and lift takes one: write lift_all", x.size());
  return lift(x[0], index);
}

Type Instruction::output_type(Type input) const {
  return input.is_float() || traits().keeps_input_type ? input : f64;
}

Type Instruction::accumulation_type(Type input, Type output) const {
  if (traits().keeps_input_type) return input;
  return input.is_float() && input != f64 && output != f64 ? f32 : f64;
}

State Instruction::begin(const TileShape& shape) const { return splat(identity(shape.types), shape.lanes); }

State Instruction::step(State s, const Tile& tile) const {
  std::vector<Values> lines;
  for (const Value& line : tile.lines) lines.push_back({line});
  return Fold(*this, tile.types).plain_step(s, {lines, tile.indices, tile.valid}, tile.lanes);
}

}  // namespace cubefold
