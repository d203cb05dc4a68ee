#include <cubefold/reduce/blocks/read_policy.h>

#include <algorithm>
#include <bit>

namespace cubefold::dense {
namespace {

/// In a shorter row of narrow elements, a head costs more than covering every line does.
constexpr int least_peeled_bytes = 1024;

}  // namespace

ReadPolicy::ReadPolicy(const Problem& problem, const Target& target, const Plan& plan, const Partition& work,
                       const Misalignments& misalignments)
    : lines{&line_dim(problem.layout, plan.lines), plan.line,
            is_packed(plan.lines) ? &other_dim(problem.layout, plan.lines) : nullptr, work.stops_short},
      problem_(problem),
      target_(target),
      plan_(plan),
      work_(work),
      misalignments_(misalignments) {
  const Layout& layout = problem.layout;
  const Dim& along = *lines.along;
  const bool divides = along.extent % plan.line == 0;
  if (!is_parallel(plan.lines) || layout.reduced.size() > 1) {
    ragged = !divides;
    has_edges = work.stops_short;
    return;
  }
  const std::size_t lead = layout.lead;
  const bool is_short = along.extent * problem.element_bytes() < least_peeled_bytes;
  peels = target.is_gpu() && problem.entry_strides[lead] == 0 && lines.whole == nullptr &&
          along.strides[lead] == 1 && line_bytes(lead) <= line_alignment &&
          unpeeled_alignment(lead) < line_bytes(lead) && !(is_short && cover(lead).chunk > 0);
  // Small inputs would take long to repay a kernel for each case, so they share the most general.
  has_edges = peels || (problem.segments || problem.is_small() ? plan.line > 1 : !divides);
}

bool ReadPolicy::is_dense(std::size_t operand) const {
  return lines.along->strides[operand] == work_.width &&
         (lines.whole == nullptr || lines.whole->strides[operand] == 1);
}

int ReadPolicy::line_bytes(std::size_t operand) const {
  return plan_.line * work_.width * problem_.operands[operand].type.bytes();
}

/// A segment may start at any element, though windows bring only whole lines of it here.
int ReadPolicy::unpeeled_alignment(std::size_t operand) const {
  const bool starts_anywhere = problem_.segments && is_parallel(plan_.lines) && plan_.run == 1;
  return alignment_of(problem_, misalignments_, operand,
                      {lines.along, starts_anywhere ? 1 : lines.line, lines.whole});
}

int ReadPolicy::alignment(std::size_t operand) const {
  if (!target_.is_gpu()) return 0;  // the CPU takes any
  if (!peels) return unpeeled_alignment(operand);
  return is_peeled_too(operand) ? std::min(line_bytes(operand), line_alignment) : 0;
}

/// Whether an input's lines are aligned wherever the lead's are, as those of equal slices of two tensors are.
bool ReadPolicy::is_peeled_too(std::size_t operand) const {
  const Layout& layout = problem_.layout;
  const auto start = [&](std::size_t i) {
    return misalignments_[i] / problem_.operands[i].type.bytes() + layout.origins[i];
  };
  const auto in_step = [&](const Dim& dim) {
    return (dim.strides[operand] - dim.strides[layout.lead]) % plan_.line == 0;
  };
  return operand < problem_.reads && (start(operand) - start(layout.lead)) % plan_.line == 0 &&
         std::ranges::all_of(layout.kept, in_step);
}

/// Lines that are aligned to a word do as well in several loads, unless they are ragged.
CoverShape ReadPolicy::cover(std::size_t operand) const {
  const TensorSpec& spec = problem_.operands[operand];
  const int bytes = line_bytes(operand);
  if (!target_.is_gpu() || !is_dense(operand) || spec.type.bytes() >= 4 || bytes < 4 || problem_.segments)
    return {};
  const int aligned = std::max(alignment(operand), spec.type.bytes());
  if (aligned >= 4 && (!ragged || has_edges)) return {};
  // A smaller chunk takes more loads, and a larger one more selects and registers.
  const int usual = static_cast<int>(std::bit_floor<unsigned>(bytes)) / 2;
  const int chunk = std::clamp(std::max(usual, aligned), 4, line_alignment);
  const CoverShape shape{chunk, std::min(aligned, chunk), bytes};
  const bool has_room = span_of(spec).size() * spec.type.bytes() >= shape.bytes() + chunk;
  return has_room && shape.bytes() <= max_lanes ? shape : CoverShape{};
}

/// A CPU's own prefetcher stops at each page, and follows few streams. A GPU has other units to run instead.
ReadPolicy::Ahead ReadPolicy::ahead() const {
  const std::size_t operand = problem_.layout.lead;
  const int size = problem_.element_bytes();
  if (target_.is_gpu() || problem_.is_small() || !is_dense(operand) || line_bytes(operand) < 32) return {};
  // The bytes that the unit reads in a row, and the dimension along which it then jumps.
  std::int64_t run = is_parallel(plan_.lines) ? std::int64_t{work_.width} * size : line_bytes(operand);
  const std::vector<Dim>& dims = problem_.layout.reduced;
  auto jump = dims.begin() + (plan_.lines == Lines::PackedRows ? 1 : 0);
  for (; jump != dims.end() && jump->strides[operand] * size <= run + 64; ++jump)
    run = std::max(run, jump->strides[operand] * size * jump->extent);
  if (jump == dims.end()) return {.elements = cpu_bytes_ahead / size};
  // With few jumps, what lies after each run is soon read too, for the next outputs.
  const std::int64_t streams =
      ceil_div(problem_.layout.count() * (is_parallel(plan_.lines) ? size : run), run * work_.parts);
  if (streams <= few_streams && run < cpu_bytes_ahead)
    return {.elements = ceil_div(cpu_bytes_ahead, run * streams) * run / size};
  return {.lines = ceil_div(cpu_bytes_ahead, line_bytes(operand))};
}

}  // namespace cubefold::dense
