#include <cubefold/ir/fail.h>
#include <cubefold/ir/math.h>
#include <cubefold/reduce/fuse.h>
#include <cubefold/reduce/operation/functions/views.h>
#include <cubefold/reduce/operation/instructions/builtin.h>

namespace cubefold {
namespace {

double largest_finite(Type type) {
  if (!type.is_fp8() && type != i8) invalid("it gives f8e4m3, f8e5m2 or i8, not {}", type);
  return decode(type, highest_bits(type) - (type.format().has_infinity ? 1 : 0));
}

Values quantize(const Operands& given) {
  const Value& x = given.inputs[0];
  const Type type = given.outputs[0];
  const double largest = largest_finite(type);
  if (given.outputs[1] != f32) invalid("its scales are f32, not {}", given.outputs[1]);
  // The scale is rounded first, so that the values agree with the one that is stored.
  const Value wanted = cast(f32, fold(ops::maxabs(), x) / largest);
  const Value scale = cast(x.type(), wanted);
  const Value usable = select(scale == 0, 1, min(scale, std::numeric_limits<float>::max()));
  const Value value = clamp(x / usable, -largest, largest);
  return {cast(type, type == i8 ? round(value) : value), usable};
}

}  // namespace

const Operation& ops::quantize() {
  return kept([] {
    const auto check = [](std::span<TensorSpec> inputs, Axes& /*axes*/) {
      check_is_float(inputs[0], "the input");
    };
    return fuse("quantize", {.outputs = {{f8e4m3, 0}, {f32}}, .constants = {0}, .arrange = check},
                cubefold::quantize);
  });
}

}  // namespace cubefold
