#include <cubefold/reduce/api/inspect/sources.h>
#include <cubefold/reduce/api/inspect/work.h>

#include <algorithm>
#include <map>

namespace cubefold {
namespace {

/// How many multiplications of one f32 take as long as the node, roughly. Moves count for nothing.
double cost_of(const Kernel& kernel, const Node& node, const Target& target) {
  const Form form = info(node.op).form;
  const bool computes = form == Form::Lanewise || form == Form::Comparison || form == Form::Select ||
                        form == Form::Cast || form == Form::Shuffle || form == Form::PlaneFold;
  if (!computes) return 0;
  const Type operand = kernel.nodes[node.operands[0]].type;
  const int bits = std::max(node.type.element_bits(), operand.element_bits());
  // A GPU takes a lane at a time. A CPU takes a whole line however few lanes are in use, but has other ports
  // for lone integers, such as addresses.
  const bool by_lane = target.is_gpu() || (operand.lanes == 1 && !operand.is_float());
  const int line_bits = 8 * target.line_bytes;
  const int words = by_lane ? node.type.lanes * std::max(bits / 32, 1)
                            : (node.type.lanes * bits + line_bits - 1) / line_bits * line_bits / 32;
  const bool is_slow =
      node.op == Op::Div || node.op == Op::Rem || node.op == Op::Sqrt || node.op == Op::FastExp2;
  return (is_slow ? 8 : 1) * words;
}

/// A loop's body or a whole kernel, as if it ran once.
struct Region {
  void add(const LineWork& line) {
    work.try_emplace(key_of(line.origin), LineWork{line.origin}).first->second.operations += line.operations;
  }

  double bytes = 0;  ///< What it loads of the main input.
  std::map<OriginKey, LineWork> work;
  bool holds_reading_loop = false;
};

/// The innermost loops that load the input, or else the whole kernel.
std::vector<Region> reading_regions(const InputReader& reader, const Target& target) {
  const Kernel& kernel = *reader.kernel;
  std::vector<Region> open(1), found;
  std::vector<Op> openers;
  const auto close = [&] {
    Region inner = std::move(open.back());
    open.pop_back();
    if (inner.holds_reading_loop || inner.bytes > 0) {
      if (!open.empty()) open.back().holds_reading_loop = true;
      if (!inner.holds_reading_loop) found.push_back(std::move(inner));
    } else if (!open.empty()) {
      for (const auto& [key, each] : inner.work) open.back().add(each);
    }
  };
  for (std::size_t i = 0; i < kernel.nodes.size(); ++i) {
    const Node& node = kernel.nodes[i];
    if (node.op == Op::If || node.op == Op::Loop) openers.push_back(node.op);
    if (node.op == Op::Loop) open.emplace_back();
    if (node.op == Op::End) {
      if (openers.back() == Op::Loop) close();
      openers.pop_back();
    }
    if (node.op == Op::Load && node.operands[0] == reader.input) open.back().bytes += node.type.bytes();
    if (const double cost = cost_of(kernel, node, target); cost > 0)
      open.back().add({kernel.origins.at(i), cost});
  }
  close();
  return found;
}

}  // namespace

std::vector<LineWork> count_work(std::span<const InputReader> readers, const Target& target) {
  std::vector<Region> regions;
  for (const InputReader& reader : readers)
    std::ranges::move(reading_regions(reader, target), std::back_inserter(regions));
  std::ranges::stable_sort(regions, std::greater(), &Region::bytes);

  // A row's body and its tails repeat the same lines, and its passes do not. So each line counts once, where
  // most is loaded, and a loop that loads far less than another is taken for a tail.
  std::map<OriginKey, LineWork> lines;
  for (const Region& region : regions) {
    if (2 * region.bytes < regions[0].bytes) break;
    for (const auto& [key, each] : region.work)
      lines.try_emplace(key, LineWork{each.origin, each.operations / region.bytes});
  }
  std::vector<LineWork> sorted;
  for (const auto& [key, each] : lines) sorted.push_back(each);
  std::ranges::stable_sort(sorted, std::greater(), &LineWork::operations);
  return sorted;
}

}  // namespace cubefold
