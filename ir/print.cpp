#include <cubefold/ir/fail.h>
#include <cubefold/ir/text.h>

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <iterator>

namespace cubefold {
namespace {

/// A name between quotes, with every byte but printable ASCII, and the quote and backslash, as \xNN.
std::string quoted(std::string_view name) {
  std::string text = "\"";
  for (const unsigned char c : name) {
    const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    text += plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\x{:02x}", c);
  }
  return text + '"';
}

/// A decimal that reads back to the same bits, in 7 digits where those are enough. A NaN shows its bits.
std::string constant_text(Type type, std::uint64_t bits) {
  if (type.is_bool()) return bits != 0 ? "true" : "false";
  if (type.is_unsigned()) return fmt::to_string(bits);
  if (type.element == Element::I64) return fmt::to_string(static_cast<std::int64_t>(bits));
  const double value = decode(type, bits);
  if (type.is_signed()) return fmt::to_string(static_cast<std::int64_t>(value));
  if (std::isnan(value)) return fmt::format("{:#x}", bits);
  const std::string brief = fmt::format("{:.7g}", value);
  double read_back = 0;
  std::from_chars(brief.data(), brief.data() + brief.size(), read_back);
  return encode(type, read_back) == bits ? brief : fmt::to_string(value);
}

std::string immediate_text(const Kernel& kernel, const Node& node) {
  switch (info(node.op).immediate) {
    case Immediate::None: return "";
    case Immediate::Parameter: return ' ' + quoted(kernel.parameters.at(node.immediate));
    case Immediate::Length: return fmt::format(" length {}", node.immediate);
    case Immediate::Bits: return ' ' + constant_text(node.type, node.immediate);
    case Immediate::Lanes:
      return fmt::format(" from {} step {}", node.as<LaneRange>().first, node.as<LaneRange>().step);
    case Immediate::Access:
      return fmt::format(" align {}{}", node.as<Access>().alignment,
                         node.as<Access>().reuse == Reuse::Streaming ? " streaming" : "");
    case Immediate::Ordering:
      return fmt::format(" {} {}", order_names.at(static_cast<std::size_t>(node.as<Ordering>().order)),
                         scope_names.at(static_cast<std::size_t>(node.as<Ordering>().scope)));
  }
  return "";
}

}  // namespace

std::string to_text(const Kernel& kernel) {
  std::string text = fmt::format(
      "cubefold ir {}\nkernel {} cube_dim {}{}\n", text_version, quoted(kernel.name), kernel.cube_dim,
      kernel.resident_cubes > 1 ? fmt::format(" resident {}", kernel.resident_cubes) : "");
  std::size_t depth = 1;
  for (std::size_t id = 0; id < kernel.nodes.size(); ++id) {
    const Node& node = kernel.nodes[id];
    const OpInfo& op = info(node.op);
    if (node.op == Op::Else || node.op == Op::End) --depth;
    text.append(2 * depth, ' ');
    if (op.has_result()) {
      fmt::format_to(std::back_inserter(text), "%{} = {} {}", id, op.name, node.type);
    } else {
      text += op.name;
    }
    for (const NodeId operand : node.operands) fmt::format_to(std::back_inserter(text), " %{}", operand);
    text += immediate_text(kernel, node) + '\n';
    if (node.op == Op::If || node.op == Op::Else || node.op == Op::Loop) ++depth;
  }
  return text + "end\n";
}

}  // namespace cubefold
