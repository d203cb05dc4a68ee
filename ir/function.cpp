#include <cubefold/ir/dsl.h>
#include <cubefold/ir/fail.h>
#include <cubefold/ir/function.h>
#include <cubefold/ir/tracer.h>

#include <algorithm>

namespace cubefold {
namespace {

bool can_widen(const Node& node) {
  const Form form = info(node.op).form;
  return node.type.lanes == 1 && !is_memory(node.op) && form != Form::Shuffle && form != Form::Ballot &&
         form != Form::PlaneFold;
}

}  // namespace

/// Copies a function's nodes into the kernel being traced. With several lanes a branch cannot be a jump, so
/// both sides run, and a mask says in which lanes a variable is set. No operation on values can trap, so that
/// is safe.
class Function::Inliner {
 public:
  Inliner(const Function& function, int lanes) : function_(function), lanes_(lanes) {}

  std::vector<Value> run(const std::vector<Value>& arguments) {
    values_.reserve(function_.nodes_.size());
    values_.assign(arguments.begin(), arguments.end());
    for (std::size_t id = arguments.size(); id < function_.nodes_.size(); ++id) {
      where_ = function_.origins_[id];
      values_.push_back(function_.is_live_[id] ? copy(function_.nodes_[id]) : Value());
    }
    std::vector<Value> results;
    for (const NodeId id : function_.results_) results.push_back(values_[id]);
    return results;
  }

 private:
  /// An open if or loop, and a variable that says which lanes are in it.
  struct Region {
    bool is_loop;
    Variable lanes;
  };

  Value emit(Op op, Type type = {}, const std::vector<Value>& operands = {},
             std::uint64_t immediate = 0) const {
    return Tracer::current(where_).add(where_, op, type, operands, immediate);
  }

  Value copy(const Node& node) {
    std::vector<Value> operands;
    for (const NodeId id : node.operands) operands.push_back(values_[id]);
    if (lanes_ == 1) return emit(node.op, node.type, operands, node.immediate);
    if (!info(node.op).has_result()) {
      steer(node.op, operands);
      return {};
    }
    if (node.op == Op::Variable) {  // every lane is read when some are set
      const Value slot = emit(node.op, node.type.line(lanes_));
      emit(Op::Set, {}, {slot, from_bits(slot.type(), 0, where_)});
      return slot;
    }
    int lanes = 1;
    for (const Value& operand : operands) lanes = std::max(lanes, operand.lanes());
    for (std::size_t i = node.op == Op::Select ? 1 : 0; i < operands.size(); ++i)
      operands[i] = splat(operands[i], lanes, where_);
    return emit(node.op, node.type.line(lanes), operands, node.immediate);
  }

  /// The lanes that are in every open region.
  Value active() const {
    Value all = constant(boolean.line(lanes_), true);
    for (const Region& region : regions_) all = all && region.lanes.get();
    return all;
  }

  void steer(Op op, const std::vector<Value>& operands) {
    switch (op) {
      case Op::Set:
        emit(op, {},
             {operands[0], select(active(), operands[1], emit(Op::Get, operands[0].type(), {operands[0]}))});
        break;
      case Op::If: regions_.push_back({false, Variable(splat(operands[0], lanes_))}); break;
      case Op::Else: regions_.back().lanes.set(!regions_.back().lanes.get()); break;
      case Op::Loop:
        regions_.push_back({true, Variable(active())});
        emit(op);
        break;
      case Op::BreakIf: {
        const Variable& looping =
            std::find_if(regions_.rbegin(), regions_.rend(), std::mem_fn(&Region::is_loop))->lanes;
        looping.set(looping.get() && !(active() && operands[0]));
        break_if(!any_lane(looping.get()));
        break;
      }
      case Op::End:
        if (regions_.back().is_loop) emit(op);
        regions_.pop_back();
        break;
      default: emit(op, {}, operands);
    }
  }

  const Function& function_;
  int lanes_;
  Where where_;
  std::vector<Value> values_;  // by node
  std::vector<Region> regions_;
};

Function::Function(const std::vector<Type>& parameters, const Body& body) {
  Tracer tracer("function", 1);
  std::vector<Value> arguments;
  for (const Type type : parameters)
    arguments.push_back(scalar("argument", parameters_.emplace_back(type.scalar())));
  const std::vector<Value> results = body(arguments);
  nodes_ = tracer.nodes();
  origins_ = tracer.origins();

  is_live_.resize(nodes_.size());
  for (const Value& result : results) is_live_[results_.emplace_back(tracer.result(result))] = true;
  for (std::size_t id = nodes_.size(); id-- > arguments.size();) {
    const Node& node = nodes_[id];
    if (info(node.op).immediate == Immediate::Parameter)
      mistake(origins_[id],
              "a function takes its values as arguments, and cannot declare a kernel's parameter");
    if (!is_live_[id] && !info(node.op).is_effect()) continue;
    is_live_[id] = true;
    for (const NodeId operand : node.operands) is_live_[operand] = true;
    widens_ = widens_ && can_widen(node);
  }
}

std::vector<Type> Function::result_types() const {
  std::vector<Type> types;
  for (const NodeId id : results_) types.push_back(nodes_[id].type);
  return types;
}

std::vector<Value> Function::operator()(const std::vector<Value>& arguments) const {
  if (!std::ranges::equal(arguments, parameters_, {}, [](const Value& x) { return x.type().scalar(); }))
    invalid("a function of ({}) is called with other types", fmt::join(parameters_, ", "));
  int lanes = 1;
  for (const Value& argument : arguments) lanes = std::max(lanes, argument.lanes());
  if (widens_ || lanes == 1) return Inliner(*this, lanes).run(arguments);

  std::vector<std::vector<Value>> parts(results_.size());
  for (int i = 0; i < lanes; ++i) {
    std::vector<Value> own;
    for (const Value& argument : arguments)
      own.push_back(argument.lanes() > 1 ? lane(argument, i) : argument);
    const std::vector<Value> results = (*this)(own);
    for (std::size_t j = 0; j < results.size(); ++j) parts[j].push_back(results[j]);
  }
  std::vector<Value> results;
  for (const std::vector<Value>& part : parts) results.push_back(concat(part));
  return results;
}

}  // namespace cubefold
