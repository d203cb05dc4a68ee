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

Type Instruction::output_type(Type input) const {
  return input.is_float() || traits().keeps_input_type ? input : f64;
}

Type Instruction::accumulation_type(Type input, Type output) const {
  if (traits().keeps_input_type) return input;
  return input.is_float() && input != f64 && output != f64 ? f32 : f64;
}

State Instruction::begin(const TileShape& shape) const { return splat(identity(shape.types), shape.lanes); }

State Instruction::step(State s, const Tile& tile) const {
  const Fold plain(*this, tile.types);
  const State nothing = splat(plain.identity(), tile.lanes);
  std::vector<State> lifted;
  for (int i = 0; i < tile.size; ++i)
    lifted.push_back(select(tile.valid[i], plain.lift(tile.lines[i], tile.indices[i]), nothing));
  const auto join = [&](const State& a, const State& b) { return splat(plain.combine(a, b), tile.lanes); };
  return join(s, tree(lifted, join));
}

}  // namespace cubefold
