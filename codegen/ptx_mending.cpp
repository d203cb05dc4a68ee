#include <cubefold/codegen/ptx_mending.h>

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

#include <vector>

namespace cubefold::codegen {
namespace {

/// A line as LLVM writes it: "\tmov.b32 \t{%rs1, %rs2}, %r3;".
struct Line {
  explicit Line(llvm::StringRef text) : text(text) {
    const auto [name, operands] = text.trim("\t;").split(" \t");
    opcode = name;
    std::tie(before, last) = operands.rsplit(", ");
  }
  llvm::StringRef result() const { return before.split(", ").first; }
  /// Whether it splits a word, or converts or stores less than one.
  bool takes_part() const {
    const bool is_narrow = opcode.contains("16") || opcode.contains('8');
    return (is_narrow && !opcode.contains("x2")) || (opcode == "mov.b32" && before.starts_with("{"));
  }

  llvm::StringRef text, opcode;
  llvm::StringRef before, last;  // the last operand, and all the others
};

/// The registers that hold what integer arithmetic on pairs of 16-bit lanes gave.
llvm::StringSet<> pairs_in(const std::vector<Line>& lines) {
  llvm::StringSet<> pairs;
  for (const Line& line : lines) {
    if (line.opcode.ends_with(".s16x2") || line.opcode.ends_with(".u16x2")) pairs.insert(line.result());
  }
  for (const Line& line : lines) {
    if (line.opcode == "mov.b32" && pairs.contains(line.last)) pairs.insert(line.before);
  }
  return pairs;
}

std::string mended(const Line& line, const llvm::StringSet<>& pairs) {
  const auto written = [&](const char* form) {
    return fmt::format(fmt::runtime(form), line.before.str(), line.last.str(), line.opcode.take_back(2).str(),
                       line.opcode.str());
  };
  // It takes it that these never meet the lowest integer, which must wrap.
  if (line.opcode == "neg.s16") return written("\tmul.lo.s16 {0}, {1}, -1;");
  if (line.opcode == "abs.s16")
    return written("\t{{ .reg .b32 t; cvt.s32.s16 t, {1}; abs.s32 t, t; cvt.u16.u32 {0}, t; }}");
  if (line.opcode == "abs.s32" || line.opcode == "abs.s64")
    return written("\t{{ .reg .b{2} t; neg.s{2} t, {1}; max.s{2} {0}, {1}, t; }}");
  // Where it sees a pair taken apart, it loses the constant of an add of which one half is used, and confuses
  // a comparison of a min or max with its constant operand. It does not look through a permutation.
  if (pairs.contains(line.last) && line.takes_part())
    return written("\t{{ .reg .b32 t; prmt.b32 t, {1}, 0, 0x3210; {3} {0}, t; }}");
  return line.text.str();
}

}  // namespace

std::string mend_ptx(llvm::StringRef text) {
  std::vector<Line> lines;
  for (const llvm::StringRef line : llvm::split(text.rtrim('\n'), '\n')) lines.emplace_back(line);
  const llvm::StringSet<> pairs = pairs_in(lines);
  std::string result;
  for (const Line& line : lines) result += mended(line, pairs) + '\n';
  return result;
}

}  // namespace cubefold::codegen
