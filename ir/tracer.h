// The kernel under construction on this thread. Internal to the DSL.
#pragma once

#include <cubefold/ir/value.h>
#include <cubefold/ir/verify.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cubefold {

class Tracer {
 public:
  /// Makes this the thread's tracer until it is destroyed. Traces may nest.
  Tracer(std::string name, int cube_dim, int resident_cubes = 1);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  /// Throws Invalid outside a trace.
  static Tracer& current(Where where);

  /// Checks a node and appends it.
  Value add(Where where, Op op, Type type, std::span<const Value> operands = {}, std::uint64_t immediate = 0);
  Value add_parameter(Where where, Op op, Type type, std::string name);
  /// The bits of a value that is a constant.
  std::optional<std::uint64_t> constant_bits(const Value& value) const;
  /// Where a node or a value was made.
  Where origin(std::size_t node) const { return kernel_.origins[node].where; }
  Where origin(const Value& value) const;
  std::vector<Where> origins() const;
  /// Counts all the nodes from `first` on as made by one line, which called what made them.
  void attribute(std::size_t first, Where where);
  /// Puts those of them that are in no stage in this one.
  void name_stage(std::size_t first, const char* name);
  const std::vector<Node>& nodes() const { return kernel_.nodes; }
  /// The node of a value that outlasts all that has been traced, as a function's result must.
  NodeId result(const Value& value) const;

  /// The handle of a node that is visible here.
  Value value(NodeId node) const;

  /// A function of math.h that a node is the result of. Its derivative is not that of its series.
  struct Call {
    std::string_view name;
    std::vector<NodeId> arguments;
  };
  Value note_call(std::string_view name, std::span<const Value> arguments, const Value& result);
  const std::map<NodeId, Call>& calls() const { return calls_; }

  int cube_dim() const { return kernel_.cube_dim; }
  /// The verified kernel, in canonical order.
  Kernel finish(Where where) const;

 private:
  friend class Value;

  Kernel kernel_;
  Verifier verifier_;
  std::map<NodeId, Call> calls_;
  std::uint32_t id_;
  Tracer* outer_;
};

/// Throws Invalid with the author's file and line before the message.
[[noreturn]] void mistake(Where where, std::string_view message);

/// An operand's own value, or its number as a constant of type `otherwise`.
Value to_value(const Operand& operand, Type otherwise);

/// The operands as values with equal lanes, numbers taking the type of the first value.
template <class... Operands>
std::array<Value, sizeof...(Operands)> unify(int lanes, const Operands&... operands) {
  const std::array all{&operands...};
  const Value* first = nullptr;
  for (const Operand* operand : all) {
    const Value* value = std::get_if<Value>(&operand->what);
    if (value == nullptr) continue;
    if (value->empty()) mistake(operand->where, "this Value was never given a value");
    if (first == nullptr) first = value;
    lanes = std::max(lanes, value->lanes());
  }
  if (first == nullptr)
    mistake(all[0]->where, "numbers alone have no type: make one a constant(type, number)");
  return {splat(to_value(operands, first->type()), lanes, operands.where)...};
}

}  // namespace cubefold
