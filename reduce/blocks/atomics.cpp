#include <cubefold/reduce/blocks/atomics.h>

namespace cubefold {

const char* atomic_objection(const Problem& problem, const Target& target) {
  const Signature& signature = *problem.signature;
  const Type output = problem.type_of(problem.first_output());
  if (!signature.traits().is_sum || problem.initial) return "only a sum can be added up by atomics";
  if (output != signature.state()[0] || output.bytes() < 4) {
    return "an atomic sum needs an output of the accumulation type, of 32 or 64 bits";
  }
  return output.is_float() && !target.float_atomics ? "this device has no atomic add for floats" : nullptr;
}

Value is_too_small_for_atomics(const Value& addend) {
  return addend.type() == f32 ? abs(addend) < 0x1p-100 : constant(boolean, false);
}

}  // namespace cubefold
