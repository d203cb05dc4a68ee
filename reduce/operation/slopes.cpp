#include <cubefold/ir/math.h>
#include <cubefold/reduce/operation/slopes.h>

#include <numbers>

namespace cubefold {
namespace {

using std::numbers::ln2;

Value times_sign(const Value& gradient, const Value& x) {
  return select(x == 0, 0, select(x < 0, -gradient, gradient));
}

}  // namespace

Value chain_rule(Op op, const Values& x, const Value& y, const Value& gradient, std::size_t which) {
  switch (op) {
    case Op::Add:
    case Op::Cast: return gradient;
    case Op::Sub: return which == 0 ? gradient : -gradient;
    case Op::Neg: return -gradient;
    case Op::Mul: return gradient * x[1 - which];
    case Op::Fma: return which == 2 ? gradient : gradient * x[1 - which];
    case Op::Div: return which == 0 ? gradient / x[1] : -gradient * (y / x[1]);
    case Op::Rem: return which == 0 ? gradient : gradient * ((y - x[0]) / x[1]);
    case Op::Abs: return times_sign(gradient, x[0]);
    // As in PyTorch and JAX, a tie halves it.
    case Op::Min:
    case Op::Max: return select(x[0] == x[1], gradient * 0.5, select(y == x[1 - which], 0, gradient));
    case Op::Sqrt: return gradient * 0.5 / y;
    case Op::FastExp2: return gradient * ln2 * y;
    case Op::Select: return which == 1 ? select(x[0], gradient, 0) : select(x[0], 0, gradient);
    default: return {};
  }
}

Value chain_rule(std::string_view function, const Values& x, const Value& y, const Value& gradient,
                 std::size_t which) {
  if (function == "exp" || function == "exp_in_range") return gradient * y;
  if (function == "exp2") return gradient * ln2 * y;
  if (function == "expm1") return gradient * exp(x[0]);
  if (function == "log") return gradient / x[0];
  if (function == "log2") return gradient / (x[0] * ln2);
  if (function == "log1p") return gradient / (1 + x[0]);
  if (function == "rsqrt") return gradient * y * y * y * -0.5;
  if (function == "tanh") return gradient * fma(-y, y, 1);
  if (function == "erf") return gradient * (2 * std::numbers::inv_sqrtpi) * exp(-x[0] * x[0]);
  if (function == "copysign" && which == 0) return times_sign(times_sign(gradient, x[0]), y);
  if (function == "pow" && which == 0) return select(x[1] == 0, 0, gradient * x[1] * pow(x[0], x[1] - 1));
  if (function == "pow") return select(x[0] == 0, 0, gradient * y * log(x[0]));
  return {};  // round and ceil
}

}  // namespace cubefold
