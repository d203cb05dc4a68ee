// The plug-in that the command's tests load.
#include <cubefold/ir/math.h>
#include <cubefold/reduce/fuse.h>
#include <cubefold/reduce/plugin.h>

#include <cstdlib>
#include <stdexcept>

using namespace cubefold;

namespace {

struct Lopsided : Instruction {
  std::string name() const override { return "lopsided"; }
  State identity(Types t) const override { return {constant(t.accumulation, 0)}; }
  State lift(Value x, Value /*index*/) const override { return {x}; }
  State combine(State a, State b) const override { return {0.5 * a[0] + b[0]}; }
};

struct Xor : Instruction {
  std::string name() const override { return "xor"; }
  Traits traits() const override { return {.keeps_input_type = true}; }
  State identity(Types t) const override { return {constant(t.input, 0)}; }
  State lift(Value x, Value /*index*/) const override { return {x}; }
  State combine(State a, State b) const override { return {a[0] ^ b[0]}; }
};

/// Right only where there is no NaN.
struct PlainMax : Instruction {
  std::string name() const override { return "plain_max"; }
  State identity(Types t) const override { return {lowest(t.accumulation)}; }
  State lift(Value x, Value /*index*/) const override { return {x}; }
  State combine(State a, State b) const override { return {select(a[0] > b[0], a[0], b[0])}; }
};

struct GeometricMean : Instruction {
  std::string name() const override { return "geometric_mean"; }
  State identity(Types t) const override { return {constant(t.accumulation, 0)}; }
  State lift(Value x, Value /*index*/) const override { return {log(x)}; }
  State combine(State a, State b) const override { return {a[0] + b[0]}; }
  State finish(State s, Value count) const override { return {exp(s[0] / cast(s[0].type(), count))}; }
};

}  // namespace

extern "C" void cubefold_plugin() {
  if (const char* excuse = std::getenv("PLUGIN_EXCUSE")) throw std::runtime_error(excuse);
  register_operation(make_operation<Lopsided>());
  register_operation(make_operation<Xor>());
  register_operation(make_operation<PlainMax>());
  register_operation(renamed(ops::sum(), "../A \"b\"\t{}%s\xFF"));
  register_operation(renamed(together({ops::argmin(), ops::max(), ops::any()}), "mixed"));
  const auto is_above = [](const Reading& x) { return Values{cast(f64, x.elements[0]) > x.scalars[0]}; };
  register_operation(renamed(fuse_read(ops::sum(), {.scalars = {f64}}, is_above), "count_above"));
  const Operation masked = fuse_read(ops::sum(), 2, [](const Values& x) { return select(x[1], x[0], 0); });
  const auto scale = [](const Values& sum, const Values& extras) { return Values{sum[0] * extras[0]}; };
  register_operation(renamed(fuse_write(masked, {.extras = 1}, scale), "scaled"));
  register_operation(make_operation<GeometricMean>());
  register_operation(fuse("shares", {.axes = {0}}, [](const Operands& x) {
    return Values{x.inputs[0] / fold(ops::sum(), x.inputs[0])};
  }));
}
