#include <cubefold/ir/kernel.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace cubefold {
namespace {

/// Calls visit on `root` and all that it depends on, operands first, skipping and updating `seen`.
template <class Visit>
void post_order(const Kernel& kernel, NodeId root, std::vector<bool>& seen, Visit visit) {
  if (seen[root]) return;
  seen[root] = true;
  std::vector<std::pair<NodeId, std::size_t>> stack{{root, 0}};
  while (!stack.empty()) {
    auto& [id, next] = stack.back();
    const std::vector<NodeId>& operands = kernel.nodes[id].operands;
    if (next == operands.size()) {
      visit(id);
      stack.pop_back();
    } else if (const NodeId operand = operands[next++]; !seen[operand]) {
      seen[operand] = true;
      stack.emplace_back(operand, 0);
    }
  }
}

/// The live nodes, in the order in which the effects first need them.
std::vector<NodeId> order_of_use(const Kernel& kernel) {
  std::vector<NodeId> order;
  std::vector<bool> seen(kernel.nodes.size());
  for (NodeId id = 0; id < kernel.nodes.size(); ++id) {
    if (!info(kernel.nodes[id].op).is_effect()) continue;
    post_order(kernel, id, seen, [&](NodeId live) { order.push_back(live); });
  }
  return order;
}

/// Each node's stage: parameters, other declarations, constants, then the stretches that end in an effect.
std::vector<std::size_t> stages(const Kernel& kernel) {
  std::vector<std::size_t> result;
  std::size_t stretch = 3;
  for (const Node& node : kernel.nodes) {
    const OpInfo& op = info(node.op);
    if (op.immediate == Immediate::Parameter) {
      result.push_back(0);
    } else if (op.form == Form::Declaration) {
      result.push_back(node.op == Op::Constant ? 2 : 1);
    } else {
      result.push_back(op.is_effect() ? stretch++ : stretch);
    }
  }
  return result;
}

}  // namespace

std::size_t array_bytes(const Kernel& kernel, Op kind) {
  std::size_t total = 0;
  for (const Node& node : kernel.nodes) {
    if (node.op != kind) continue;
    total += (node.immediate * node.type.bytes() + array_alignment - 1) / array_alignment * array_alignment;
  }
  return total;
}

Kernel canonicalize(const Kernel& kernel) {
  Kernel result{kernel.name, kernel.cube_dim, kernel.parameters, {}, kernel.resident_cubes};
  std::vector<NodeId> renamed(kernel.nodes.size());
  std::vector<bool> placed(kernel.nodes.size());
  std::map<std::pair<Type, std::uint64_t>, NodeId> constants;
  const auto place = [&](NodeId id) {
    Node node = kernel.nodes[id];
    renamed[id] = static_cast<NodeId>(result.nodes.size());
    if (node.op == Op::Constant) {
      const auto [known, added] = constants.try_emplace({node.type, node.immediate}, renamed[id]);
      renamed[id] = known->second;
      if (!added) return;
    }
    for (NodeId& operand : node.operands) operand = renamed[operand];
    result.nodes.push_back(std::move(node));
    if (!kernel.origins.empty()) result.origins.push_back(kernel.origins[id]);
  };

  const std::vector<std::size_t> stage = stages(kernel);
  for (NodeId id = 0; id < kernel.nodes.size(); ++id) {
    if (stage[id] == 0) post_order(kernel, id, placed, place);
  }
  // Loads lead their stretch, so that all of them are in flight before the first is used. Its effect ends it.
  const auto key = [&](NodeId id) {
    const Op op = kernel.nodes[id].op;
    return std::tuple(stage[id], info(op).is_effect(), op != Op::Load);
  };
  std::vector<NodeId> order = order_of_use(kernel);
  std::ranges::stable_sort(order, {}, key);
  for (const NodeId id : order) post_order(kernel, id, placed, place);
  return result;
}

}  // namespace cubefold
