#include <cubefold/reduce/blocks/addressing.h>
#include <cubefold/reduce/blocks/read_policy.h>

#include <algorithm>
#include <bit>

namespace cubefold {
namespace {

/// In a shorter row of narrow elements, a head costs more than covering every line does.
constexpr int least_bytes_for_head = 1024;

}  // namespace

int alignment_of(const Context& context, std::size_t operand, const LineShape& lines) {
  const Layout& layout = context.problem.layout;
  const TensorOperand& tensor = context.problem.operands[operand];
  const int bytes = tensor.spec.type.bytes();
  std::int64_t all = line_alignment | (context.misalignments[operand] + layout.origins[operand] * bytes) |
                     tensor.entry_stride * bytes | tensor.segment_stride * bytes |
                     tensor.order_stride * bytes | tensor.gather_stride * bytes;
  if (layout.copies.extent > 1) all |= layout.copies.strides[operand] * bytes;
  for (const std::vector<Dim>* dims : {&layout.kept, &layout.reduced}) {
    for (const Dim& dim : *dims) {
      if (&dim != lines.whole) all |= dim.strides[operand] * bytes * (&dim == lines.along ? lines.line : 1);
    }
  }
  return static_cast<int>(all & -all);
}

std::int64_t memory_misalignment(const Context& context, std::size_t operand) {
  const TensorSpec& spec = context.problem.operands[operand].spec;
  return (context.misalignments[operand] / spec.type.bytes() + span_of(spec).begin) &
         (line_alignment / spec.type.bytes() - 1);
}

ReadPolicy::ReadPolicy(const Context& context, const Tiling& tiling)
    : context(context),
      tiling(tiling),
      end(tiling.end),
      problem_(context.problem),
      target_(context.device.target) {
  const std::size_t lead = problem_.layout.lead;
  const Dim& along = *tiling.shape.along;
  // A head makes a row's order depend on its address.
  const bool may_have_head = target_.is_gpu() && !problem_.is_batch_invariant &&
                             (problem_.scan || !problem_.signature->traits().ordered) &&
                             tiling.lines == Lines::Parallel && tiling.reach != Reach::Lines &&
                             problem_.layout.reduced.size() == 1 &&
                             problem_.operands[lead].entry_stride == 0 && along.strides[lead] == 1 &&
                             line_bytes(lead) <= line_alignment;
  const bool is_short = along.extent * problem_.element_bytes() < least_bytes_for_head;
  if (may_have_head && alignment_without_head(lead) < line_bytes(lead) &&
      !(is_short && cover(lead).chunk > 0))
    end = LineEnd::HeadAndTail;
}

bool ReadPolicy::is_dense(std::size_t operand) const {
  const LineShape& lines = tiling.shape;
  return lines.along->strides[operand] == tiling.width &&
         (lines.whole == nullptr || lines.whole->strides[operand] == 1);
}

int ReadPolicy::line_bytes(std::size_t operand) const {
  return tiling.line * tiling.width * problem_.type_of(operand).bytes();
}

int ReadPolicy::alignment_without_head(std::size_t operand) const {
  const bool starts_anywhere = tiling.reach == Reach::Stretch && is_parallel(tiling.lines);
  return alignment_of(context, operand,
                      {tiling.shape.along, starts_anywhere ? 1 : tiling.line, tiling.shape.whole});
}

int ReadPolicy::alignment(std::size_t operand) const {
  if (!target_.is_gpu()) return 0;  // the CPU takes any
  if (end != LineEnd::HeadAndTail) return alignment_without_head(operand);
  return shares_head(operand) ? std::min(line_bytes(operand), line_alignment) : 0;
}

/// Whether an input's lines are aligned wherever the lead's are, as those of equal slices of two tensors are.
bool ReadPolicy::shares_head(std::size_t operand) const {
  const Layout& layout = problem_.layout;
  const auto start = [&](std::size_t i) {
    return context.misalignments[i] / problem_.type_of(i).bytes() + layout.origins[i];
  };
  const auto in_step = [&](const Dim& dim) {
    return (dim.strides[operand] - dim.strides[layout.lead]) % tiling.line == 0;
  };
  const TensorOperand& tensor = problem_.operands[operand];
  return (tensor.is_reduced() || tensor.role == Role::ElementsOut) &&
         (start(operand) - start(layout.lead)) % tiling.line == 0 && tensor.entry_stride % tiling.line == 0 &&
         std::ranges::all_of(layout.kept, in_step);
}

/// Lines that are aligned to a word do as well in several loads, unless they are masked.
CoverShape ReadPolicy::cover(std::size_t operand) const {
  const TensorSpec& spec = problem_.operands[operand].spec;
  const int bytes = line_bytes(operand);
  if (!target_.is_gpu() || tiling.reach != Reach::Row || !is_dense(operand) || spec.type.bytes() >= 4 ||
      bytes < 4)
    return {};
  const int aligned = std::max(alignment(operand), spec.type.bytes());
  if (aligned >= 4 && end != LineEnd::Masked) return {};
  // A smaller chunk takes more loads, and a larger one more selects and registers.
  const int usual = static_cast<int>(std::bit_floor<unsigned>(bytes)) / 2;
  const int chunk = std::clamp(std::max(usual, aligned), 4, line_alignment);
  const CoverShape shape{chunk, std::min(aligned, chunk), bytes};
  const bool has_room = span_of(spec).size() * spec.type.bytes() >= shape.bytes() + chunk;
  return has_room && shape.bytes() <= max_lanes ? shape : CoverShape{};
}

/// Loads stream if one instruction of a plane uses up the cache lines that it touches, and no other needs
/// them.
Reuse ReadPolicy::reuse() const {
  const int neighbours = is_parallel(tiling.lines) ? tiling.team : tiling.teams.count();
  const std::int64_t elements = problem_.input_bytes() / problem_.element_bytes();
  const bool reads_once = tiling.reach == Reach::Row && !is_packed(tiling.lines) &&
                          problem_.reduced_inputs() == 1 &&
                          tiling.line * problem_.element_bytes() * neighbours >= 128 &&
                          elements >= problem_.layout.count() * problem_.layout.outputs();
  return target_.has_streaming_loads && reads_once ? Reuse::Streaming : Reuse::Normal;
}

/// A CPU's own prefetcher stops at each page, and follows few streams. A GPU has other units to run instead.
PrefetchDistance ReadPolicy::prefetch_distance(std::int64_t parts) const {
  const std::size_t operand = problem_.layout.lead;
  const int size = problem_.element_bytes();
  // Rows that are picked lie anywhere, so they are fetched a few positions ahead.
  if (problem_.has_picks()) return {.lines = target_.is_gpu() || problem_.is_small() ? 0 : 12};
  if (target_.is_gpu() || problem_.is_small() || !is_dense(operand) || line_bytes(operand) < 32) return {};

  // The bytes that the unit reads in a row, and the dimension along which it then jumps.
  std::int64_t run = is_parallel(tiling.lines) ? std::int64_t{tiling.width} * size : line_bytes(operand);
  const std::vector<Dim>& dims = problem_.layout.reduced;
  auto jump = dims.begin() + (tiling.lines == Lines::PackedRows ? 1 : 0);
  for (; jump != dims.end() && jump->strides[operand] * size <= run + 64; ++jump)
    run = std::max(run, jump->strides[operand] * size * jump->extent);
  if (jump == dims.end()) return {.elements = cpu_bytes_ahead / size};

  // With few jumps, what lies after each run is soon read too, for the next outputs.
  const std::int64_t streams =
      ceil_div(problem_.layout.count() * (is_parallel(tiling.lines) ? size : run), run * parts);
  if (streams <= few_streams && run < cpu_bytes_ahead)
    return {.elements = ceil_div(cpu_bytes_ahead, run * streams) * run / size};
  return {.lines = ceil_div(cpu_bytes_ahead, line_bytes(operand))};
}

}  // namespace cubefold
