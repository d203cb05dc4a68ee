// rms.cpp
#include <cubefold/reduce/plugin.h>
using namespace cubefold;

struct Rms : Instruction {
  std::string name() const override { return "rms"; }
  State identity(Types t) const override { return {constant(t.accumulation, 0)}; }
  State lift(Value x, Value /*index*/) const override { return {x * x}; }
  State combine(State a, State b) const override { return {a[0] + b[0]}; }
  State finish(State s, Value count) const override { return {sqrt(s[0] / cast(s[0].type(), count))}; }

  State step(State s, const Tile& tile) const override {
    const auto widen = [&](const Value& line) { return cast(tile.types.accumulation, line); };
    return {s[0] + sum_of_squares(each(tile.padded(0), widen))};
  }
};

extern "C" void cubefold_plugin() {
  const Operation rms = make_operation<Rms>();
  register_operation(rms);

  const auto difference = [](const Values& x) { return x[0] - x[1]; };
  register_operation(renamed(fuse_read(together({rms, ops::maxabs()}), 2, difference), "errors"));
}
