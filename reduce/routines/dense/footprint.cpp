#include <cubefold/reduce/routines/dense/footprint.h>

#include <algorithm>

namespace cubefold::dense {

Footprint footprint(const Problem& problem, const Partition& work, std::size_t operand, Positions at,
                    double bytes, double block) {
  struct Step {
    double pitch = 0, count = 1;
  };
  std::array<Step, 7> steps;
  auto* next = steps.begin();
  const auto take = [&](const Dim& dim, double& positions, double most) {
    const std::int64_t each =
        &dim == work.shape.along ? work.shape.line : (&dim == work.shape.whole ? dim.extent : 1);
    const double count =
        std::min({std::max(static_cast<double>(ceil_div(dim.extent, each)), 1.0), positions, most});
    const auto pitch = std::abs(dim.strides[operand]) * each * problem.type_of(operand).bytes();
    *next++ = {static_cast<double>(pitch), count};
    positions = std::max(1.0, positions / count);
  };
  // The units seldom reach past three dimensions of a kind.
  const Layout& layout = problem.layout;
  if (work.band > 1) take(layout.kept[outputs_innermost(problem)], at.kept, static_cast<double>(work.band));
  for (std::size_t i = 0; i < 3; ++i) {
    if (i < layout.kept.size()) take(layout.kept[i], at.kept, at.kept);
    if (i < layout.reduced.size()) take(layout.reduced[i], at.reduced, at.reduced);
  }
  std::ranges::sort(steps, {}, &Step::pitch);
  Footprint result{1, bytes};
  for (const auto& [pitch, count] : steps) {
    if (pitch < result.bytes + block) {
      result.bytes += (count - 1) * pitch;
    } else {
      result.runs *= count;
    }
  }
  return result;
}

}  // namespace cubefold::dense
