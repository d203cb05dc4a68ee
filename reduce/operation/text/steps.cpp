// Traces a script's steps. Unlike the DSL, a script converts between types by itself, as Python's users
// expect.
#include <cubefold/ir/math.h>
#include <cubefold/ir/tracer.h>
#include <cubefold/reduce/operation/graph.h>
#include <cubefold/reduce/operation/tape.h>
#include <cubefold/reduce/operation/text/script.h>

namespace cubefold::script {
namespace {

using Takes = Primitive::Takes;
using X = const Terms&;

const Value& value_of(const Operand& term) { return std::get<Value>(term.what); }

/// The quotient rounded down, and a rest that has the divisor's sign, as in Python. For floats both are right
/// while the type holds every whole number up to the quotient.
Values divide(X x) {
  const Value &a = value_of(x[0]), &b = value_of(x[1]), ratio = a / b;
  const bool is_float = a.type().is_float();
  const Value whole = is_float ? copysign(floor(abs(ratio)), ratio) : ratio;
  const Value rest = is_float ? select(whole == 0, a, fma(-whole, b, a)) : a % b;
  const Value is_past = (rest < 0 && b > 0) || (rest > 0 && b < 0);
  return {select(is_past, whole - 1, whole), select(is_past, rest + b, rest)};
}

constexpr auto all_primitives = std::to_array<Primitive>({
    {"add", 2, Takes::Numbers, [](X x) { return x[0] + x[1]; }},
    {"sub", 2, Takes::Numbers, [](X x) { return x[0] - x[1]; }},
    {"mul", 2, Takes::Numbers, [](X x) { return x[0] * x[1]; }},
    {"div", 2, Takes::Floats, [](X x) { return x[0] / x[1]; }},
    {"floordiv", 2, Takes::Numbers, [](X x) { return divide(x)[0]; }},
    {"mod", 2, Takes::Numbers, [](X x) { return divide(x)[1]; }},
    {"neg", 1, Takes::Numbers, [](X x) { return -x[0]; }},
    {"abs", 1, Takes::Numbers, [](X x) { return abs(x[0]); }},
    {"min", 2, Takes::Any, [](X x) { return min(x[0], x[1]); }},
    {"max", 2, Takes::Any, [](X x) { return max(x[0], x[1]); }},
    {"clamp", 3, Takes::Any, [](X x) { return clamp(x[0], x[1], x[2]); }},
    {"select", 3, Takes::Condition, [](X x) { return select(value_of(x[0]), x[1], x[2]); }},

    {"and", 2, Takes::Any, [](X x) { return x[0] & x[1]; }},
    {"or", 2, Takes::Any, [](X x) { return x[0] | x[1]; }},
    {"xor", 2, Takes::Any, [](X x) { return x[0] ^ x[1]; }},
    {"not", 1, Takes::Any, [](X x) { return ~x[0]; }},
    {"shl", 2, Takes::Numbers, [](X x) { return x[0] << x[1]; }},
    {"shr", 2, Takes::Any, [](X x) { return x[0] >> x[1]; }},

    {"eq", 2, Takes::Any, [](X x) { return x[0] == x[1]; }},
    {"ne", 2, Takes::Any, [](X x) { return x[0] != x[1]; }},
    {"lt", 2, Takes::Any, [](X x) { return x[0] < x[1]; }},
    {"le", 2, Takes::Any, [](X x) { return x[0] <= x[1]; }},
    {"gt", 2, Takes::Any, [](X x) { return x[0] > x[1]; }},
    {"ge", 2, Takes::Any, [](X x) { return x[0] >= x[1]; }},

    {"is_nan", 1, Takes::Floats, [](X x) { return is_nan(x[0]); }},
    {"is_inf", 1, Takes::Floats, [](X x) { return is_inf(x[0]); }},
    {"is_finite", 1, Takes::Floats, [](X x) { return is_finite(x[0]); }},
    {"fma", 3, Takes::Floats, [](X x) { return fma(x[0], x[1], x[2]); }},
    {"floor", 1, Takes::Floats, [](X x) { return floor(x[0]); }},
    {"ceil", 1, Takes::Floats, [](X x) { return ceil(x[0]); }},
    {"round", 1, Takes::Floats, [](X x) { return round(x[0]); }},
    {"copysign", 2, Takes::Floats, [](X x) { return copysign(x[0], x[1]); }},
    {"sqrt", 1, Takes::Floats, [](X x) { return sqrt(x[0]); }},
    {"rsqrt", 1, Takes::Floats, [](X x) { return rsqrt(x[0]); }},
    {"pow", 2, Takes::Floats, [](X x) { return pow(x[0], x[1]); }},
    {"exp", 1, Takes::Floats, [](X x) { return exp(value_of(x[0]), x[0].where); }},
    {"exp2", 1, Takes::Floats, [](X x) { return exp2(x[0]); }},
    {"expm1", 1, Takes::Floats, [](X x) { return expm1(x[0]); }},
    {"log", 1, Takes::Floats, [](X x) { return log(value_of(x[0]), x[0].where); }},
    {"log2", 1, Takes::Floats, [](X x) { return log2(x[0]); }},
    {"log1p", 1, Takes::Floats, [](X x) { return log1p(x[0]); }},
    {"tanh", 1, Takes::Floats, [](X x) { return tanh(x[0]); }},
    {"erf", 1, Takes::Floats, [](X x) { return erf(x[0]); }},
});

Type wider(Type a, Type b) {
  if (a == b) return a;
  if (a.is_integer() && b.is_integer() && a.is_signed() != b.is_signed()) return i64;
  if (a.is_float() && b.is_float() && a.bytes() == b.bytes()) return f32;
  return std::ranges::max(
      a, b, {}, [](Type type) { return std::tuple(type.is_float(), !type.is_bool(), type.bytes()); });
}

/// A number widens the type only if that cannot hold it.
Type common_type(std::span<const Operand> terms, Takes takes, Type accumulation) {
  std::optional<Type> widest;
  for (const Operand& term : terms) {
    if (const Value* value = std::get_if<Value>(&term.what))
      widest = wider(widest.value_or(working_type(value->type())), working_type(value->type()));
  }
  Type type = widest.value_or(accumulation);
  if (type.is_float()) return type;
  if (takes == Takes::Floats || (takes == Takes::Numbers && type.is_bool())) return accumulation;
  if (takes == Takes::Numbers && type.is_unsigned()) type = i64;
  for (const Operand& term : terms) {
    if (std::holds_alternative<double>(term.what)) return accumulation;
    const auto* whole = std::get_if<std::int64_t>(&term.what);
    if (whole != nullptr &&
        decode(type, encode(type, static_cast<double>(*whole))) != static_cast<double>(*whole))
      type = i64;
  }
  return type;
}

Value apply(const Primitive& primitive, Terms terms, Type accumulation) {
  const std::size_t first = primitive.takes == Takes::Condition ? 1 : 0;
  const Type type = common_type(std::span(terms).subspan(first), primitive.takes, accumulation);
  for (std::size_t i = 0; i < terms.size(); ++i)
    terms[i].what.emplace<Value>(as(i < first ? boolean : type, terms[i]));
  return primitive.apply(terms);
}

Values with_numbers_as(Type type, const Terms& terms) {
  Values values;
  for (const Operand& term : terms) values.push_back(to_value(term, type));
  return values;
}

/// Values that are the same along the whole row are one element to NumPy, and not one for each place.
Values fold_as_numpy(const Folding& folding, const Values& elements, Where where) {
  Tape& tape = Tape::current(where);
  const Nodes nodes = tape.nodes_of(elements);
  tape.catch_up();
  const Graph& graph = graph_of(folding.operation);
  if (graph.fused || is_grouping(graph) ||
      std::ranges::any_of(nodes, [&](NodeId node) { return tape.varies(node); }))
    return folds(folding.operation, elements, folding.axes, where);
  const Value is_first = tape.tracer().value(tape.index) == 0;
  return folds(masked(folding.operation), joined(elements, {is_first}), folding.axes, where);
}

}  // namespace

std::span<const Primitive> primitives() { return all_primitives; }

Value as(Type type, const Operand& term) {
  if (const Value* value = std::get_if<Value>(&term.what)) return cast(type, *value, term.where);
  const auto* number = std::get_if<double>(&term.what);
  return number != nullptr ? from_bits(type, encode(type, *number), term.where) : constant(type, term);
}

Terms Function::trace(const Values& arguments, Type accumulation) const {
  Values slots = arguments;
  const auto terms_of = [&](const std::vector<Argument>& listed, Where at) {
    Terms terms;
    const auto add = [&]<class T>(const T& argument) {
      if constexpr (std::same_as<T, Slot>) {
        terms.emplace_back(slots[argument.number], at);
      } else if constexpr (std::same_as<T, bool>) {
        terms.emplace_back(from_bits(boolean, argument ? 1 : 0, at), at);
      } else {
        terms.emplace_back(argument, at);
      }
    };
    for (const Argument& argument : listed) std::visit(add, argument);
    return terms;
  };
  Tracer& tracer = Tracer::current(where);
  for (const Step& step : steps) {
    const std::size_t first = tracer.nodes().size();
    const Terms terms = terms_of(step.arguments, step.where);
    if (const auto* folding = std::get_if<Folding>(&step.action)) {
      const Values elements = for_working(with_numbers_as(accumulation, terms));
      slots.append(fold_as_numpy(*folding, elements, step.where));
    } else if (const auto* type = std::get_if<Type>(&step.action)) {
      slots.push_back(as(*type, terms[0]));
    } else {
      slots.push_back(apply(*std::get<const Primitive*>(step.action), terms, accumulation));
    }
    tracer.attribute(first, step.where);
  }
  return terms_of(results, where);
}

Values Function::values(const Values& arguments, Type accumulation) const {
  return with_numbers_as(accumulation, trace(arguments, accumulation));
}

}  // namespace cubefold::script
