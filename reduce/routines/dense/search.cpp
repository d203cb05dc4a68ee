#include <cubefold/reduce/routines/dense/search.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace cubefold::dense {

bool follows_memory(const Layout& layout, Lines lines, int widest) {
  const Dim& along = line_dim(layout, lines);
  const Dim& other = other_dim(layout, lines);
  const std::int64_t stride = along.strides[layout.lead];
  const std::int64_t other_stride = other.strides[layout.lead];
  if (is_packed(lines)) return other_stride == 1 && stride == other.extent && other.extent <= widest;
  if (along.extent <= 1) return other.extent <= 1 && lines == Lines::Parallel;
  // Against the grain too, if the other dimension is too short to fill a plane.
  return other.extent < 32 || stride == 0 || other_stride == 0 || stride <= other_stride;
}

LineBounds::LineBounds(const Dim& along)
    : fitting(
          static_cast<int>(std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(along.extent, 1, 256)))),
      dividing(static_cast<int>(std::gcd(along.extent, 256))) {}

void Shortlist::each_loading(DensePlan plan, const std::function<void(const Loading&)>& visit) const {
  const Problem& problem = context_.problem;
  const Partition single(problem, context_.device.target, plan);
  if (single.objection != nullptr) return;
  if (plan.team >= 2 * std::max<std::int64_t>(single.reduced_lines, 1)) return;  // half the team would idle
  if (single.teams.count() >= 2 * single.kept_lines && plan.cube > 64) return;   // half the teams would

  const std::int64_t each = ceil_div(single.reduced_lines, plan.team);
  const int line_bytes = plan.line * single.width * problem.element_bytes();
  const bool is_heavy = problem.signature->effort().element > 40;  // long tiles of it are slow to compile
  const int most = is_heavy ? 2 : std::clamp(8 * context_.device.target.line_bytes / line_bytes, 2, 16);
  const int least = std::clamp(most / 4, 1, line_bytes < 16 ? 4 : 2);
  // A short row is worth a tile of just its length.
  const bool fits_exactly = each >= 1 && each <= most && !problem.is_small();
  for (plan.loads = 1; plan.loads <= most && plan.loads < 2 * std::max<std::int64_t>(each, 1);
       plan.loads *= 2) {
    if (plan.loads < least && plan.loads < each) continue;
    visit({plan, each, single.blocks, plan.loads < each || !fits_exactly, search_.may_use_workspace});
  }
  plan.loads = static_cast<int>(std::min<std::int64_t>(each, 64));
  if (fits_exactly) visit({plan, each, single.blocks, true, false});
}

void Shortlist::add(const DensePlan& plan, double factor) {
  const Partition work(context_.problem, context_.device.target, plan);
  if (work.objection == nullptr) found_.emplace_back(factor * model_(plan, work), plan);
}

void Shortlist::add_splits(const Loading& loading, int resident_cubes) {
  const Target& target = context_.device.target;
  DensePlan plan = loading.plan;
  plan.merge = target.prefers_chained_merge ? Merge::Chained : Merge::LastCube;
  std::int64_t parts = 1;
  for (const int cubes : {resident_cubes / 4, resident_cubes / 2, resident_cubes, 2 * resident_cubes}) {
    if (cubes < 2 * loading.blocks) continue;
    plan.cubes = cubes;
    const Partition work(context_.problem, target, plan);
    if (work.objection != nullptr || std::exchange(parts, work.parts) == work.parts) return;
    found_.emplace_back(model_(plan, work), plan);
  }
}

std::vector<std::pair<double, DensePlan>> Shortlist::best(std::size_t most) const {
  std::vector<std::pair<double, DensePlan>> few(std::min(most, found_.size()));
  std::ranges::partial_sort_copy(found_, few);
  return few;
}

std::vector<Estimate> Shortlist::estimates() {
  // A sorted state of more than 16 entries is slow to compile, and loses to top-k's own routines.
  const Signature& signature = *context_.problem.signature;
  if (signature.traits().ranks && signature.entries() > 16) return {};
  // Only timing tells what atomics gain, so they come just behind the best plan.
  for (auto [microseconds, plan] : best(search_.allows_atomics ? 1 : 0)) {
    for (const int each : {1, 2, 4, 8}) {
      std::tie(plan.merge, plan.cubes) = std::pair(Merge::Atomic, each * context_.device.multiprocessors);
      if (Plan(plan).serves(context_)) found_.emplace_back(microseconds * 1.0001, plan);
    }
  }
  std::vector<Estimate> all;
  for (const auto& [microseconds, plan] : best(search_.most)) all.push_back({microseconds, plan});
  return all;
}

}  // namespace cubefold::dense
