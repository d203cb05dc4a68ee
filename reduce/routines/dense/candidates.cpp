#include <cubefold/reduce/blocks/declare.h>
#include <cubefold/reduce/routines/dense/cost.h>
#include <cubefold/reduce/routines/dense/partition.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

namespace cubefold::dense {
namespace {

constexpr std::array all_lines{Lines::Parallel, Lines::Perpendicular, Lines::PackedRows,
                               Lines::PackedColumns};

/// Whether lines that run this way read memory in the order in which it lies.
bool follows_memory(const Problem& problem, const Target& target, Lines lines) {
  const Layout& layout = problem.layout;
  const Dim& along = line_dim(layout, lines);
  const Dim& other = other_dim(layout, lines);
  const std::int64_t stride = along.strides[layout.lead];
  const std::int64_t other_stride = other.strides[layout.lead];
  if (is_packed(lines))
    return other_stride == 1 && stride == other.extent &&
           other.extent <=
               (lines == Lines::PackedRows && target.is_gpu() ? usual_packed_width(problem) : short_row);
  if (along.extent <= 1) return other.extent <= 1 && lines == Lines::Parallel;
  // Against the grain too, if the other dimension is too short to fill a plane.
  return other.extent < 32 || stride == 0 || other_stride == 0 || stride <= other_stride;
}

std::set<int> line_sizes(const Problem& problem, const Target& target, const Misalignments& misalignments,
                         Lines lines) {
  const Dim& along = line_dim(problem.layout, lines);
  const int full = full_line(problem, target, lines);
  const auto fitting =
      static_cast<int>(std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(along.extent, 1, 256)));
  const auto dividing = static_cast<int>(std::gcd(along.extent, 256));
  std::set<int> sizes{std::min(full, fitting), std::min(full, dividing)};
  if (!target.is_gpu()) {
    if (lines == Lines::Perpendicular)
      sizes.insert({std::min(2 * full, fitting), std::min(4 * full, fitting), std::min(16 * full, fitting)});
  } else if (is_packed(lines)) {
    if (lines == Lines::PackedRows && full < 4) sizes.insert(2 * full);
    // Whole words are enough for a cover.
    if (problem.element_bytes() < 4) sizes.insert({std::max(1, full / 2), std::max(1, full / 4), 1});
  } else if (along.strides[problem.layout.lead] != 1) {
    return {1};
  } else {
    const int aligned =
        alignment_of(problem, misalignments, problem.layout.lead, {&along, full}) / problem.element_bytes();
    sizes.insert(std::min({aligned, dividing, full}));
    if (problem.element_bytes() < 4 && (aligned < full || dividing < full))
      sizes.insert({std::min(full / 2, 2 * fitting), std::min(full / 4, 2 * fitting)});
    // Where writing is much of the work, a line of outputs is one store.
    if (lines == Lines::Perpendicular && problem.layout.count() <= short_row)
      sizes.insert(std::min(full, target.line_bytes / problem.outputs()[0].type.bytes()));
    // Shorter lines give more teams, and smaller states.
    if (lines == Lines::Perpendicular) sizes.insert(std::max(1, std::min({aligned, dividing, full / 2})));
  }
  if (problem.signature->has_large_state()) sizes.insert(1);
  return sizes;
}

/// Bands matter where the outputs are transposed, and not much less than the input.
std::vector<int> band_heights(const Problem& problem, const Target& target) {
  if (!target.is_gpu() || problem.is_small() || outputs_innermost(problem) == 0 ||
      problem.layout.count() * problem.element_bytes() > 512) {
    return {1};
  }
  const int sector = 32 / problem.outputs()[0].type.bytes();
  return {1, sector / 2, sector};
}

/// Calls `visit` with each way of making teams and cubes.
template <class Visit>
void each_team(Plan plan, const Target& target, Visit visit) {
  if (!target.is_gpu()) return visit(plan);
  for (plan.cube = std::max(64, target.plane_dim); plan.cube <= max_cube_dim; plan.cube *= 2) {
    for (plan.team = 1; plan.team <= plan.cube; plan.team *= 2) visit(plan);
  }
}

class Search {
 public:
  Search(const Problem& problem, const DeviceInfo& device, const Misalignments& misalignments)
      : problem_(problem),
        device_(device),
        misalignments_(misalignments),
        bands_(band_heights(problem, device.target)) {
    for (const Lines lines : all_lines) {
      if (!follows_memory(problem, device.target, lines)) continue;
      for (const int line : line_sizes(problem, device.target, misalignments, lines)) {
        each_team({.lines = lines, .line = line}, device.target, [&](const Plan& plan) { try_loads(plan); });
      }
    }
    if (found_.empty()) add({.cube = device.target.plane_dim});
    if (!device.target.is_gpu() && !problem.is_small()) try_streams();
  }

  std::vector<Estimate> take() { return std::move(found_); }

 private:
  void try_loads(Plan plan) {
    const Partition single(problem_, device_.target, plan);
    if (single.objection != nullptr) return;
    if (plan.team >= 2 * std::max<std::int64_t>(single.reduced_lines, 1)) return;  // half the team would idle
    if (single.teams.count() >= 2 * single.kept_lines && plan.cube > 64) return;   // half the teams would
    const std::int64_t each = ceil_div(single.reduced_lines, plan.team);
    const int line_bytes = plan.line * single.width * problem_.element_bytes();
    const bool is_heavy = problem_.signature->effort().element > 40;  // long tiles of it are slow to compile
    const int most = is_heavy ? 2 : std::clamp(8 * device_.target.line_bytes / line_bytes, 2, 16);
    const int least = std::clamp(most / 4, 1, line_bytes < 16 ? 4 : 2);
    // A short extent is worth a tile of just its length.
    const bool fits_exactly = each >= 1 && each <= most && !problem_.is_small();
    for (plan.loads = 1; plan.loads <= most && plan.loads < 2 * std::max<std::int64_t>(each, 1);
         plan.loads *= 2) {
      if (plan.loads < least && plan.loads < each) continue;
      if (plan.loads < each || !fits_exactly) try_whole(plan, each, line_bytes);
      try_splits(plan, single.blocks);
      try_few_runs(plan, single.blocks);
    }
    plan.loads = static_cast<int>(std::min<std::int64_t>(each, 64));
    if (fits_exactly) try_whole(plan, each, line_bytes);
  }

  /// A unit with little to do for one line of outputs takes several: a GPU's to have more loads in flight,
  /// and a CPU's to fold them together.
  void try_whole(Plan plan, std::int64_t each, int line_bytes) {
    int most = plan.loads >= each ? 96 / (plan.loads * std::max(line_bytes, 4)) : 1;
    if (!device_.target.is_gpu()) most = plan.lines == Lines::Parallel && each <= 32 ? 32 / plan.loads : 1;
    if (problem_.is_small() || problem_.signature->has_large_state()) most = 1;
    for (plan.run = 1; plan.run <= std::clamp(most, 1, 8); plan.run *= 2) {
      for (const int band : bands_) {
        plan.group = band;
        if (band == 1 || plan.team <= 8) add(plan);
      }
    }
  }

  /// Launches that fill the device from a quarter to several times over.
  void try_splits(Plan plan, std::int64_t blocks) {
    const bool gpu = device_.target.is_gpu();
    if (gpu ? plan.cube < 256 : device_.multiprocessors == 1) return;
    const int resident = device_.multiprocessors * (gpu ? device_.units_per_multiprocessor / plan.cube : 4);
    std::int64_t parts = 1;
    for (const int cubes : {resident / 4, resident / 2, resident, 2 * resident}) {
      if (cubes < 2 * blocks) continue;
      plan.cubes = cubes;
      plan.merge = device_.target.prefers_chained_merge ? Merge::Chained : Merge::LastCube;
      const Partition work(problem_, device_.target, plan);
      if (work.objection != nullptr || std::exchange(parts, work.parts) == work.parts) return;
      note(plan, work);
    }
  }

  /// A CPU reads a few runs at a time much faster than many that lie far apart, and its next cube goes on
  /// with the same few.
  void try_few_runs(Plan plan, std::int64_t blocks) {
    const Layout& layout = problem_.layout;
    if (device_.target.is_gpu() || plan.lines != Lines::Parallel || problem_.is_small()) return;
    plan.merge = Merge::Chained;
    for (const int runs : {8, 16}) {
      const std::int64_t parts = layout.count() / layout.reduced[0].extent / runs;
      plan.cubes = static_cast<int>(std::min<std::int64_t>(blocks * parts, 1 << 30));
      if (parts > 1 && blocks > 1) add(plan);
    }
  }

  /// Only timing tells whether a CPU gains by streams, so they come just behind the best few plans.
  void try_streams() {
    std::vector<Estimate> best(std::min<std::size_t>(found_.size(), 6));
    std::ranges::partial_sort_copy(found_, best);
    for (auto [microseconds, plan] : best) {
      plan.group = 4;
      if (Partition(problem_, device_.target, plan).streams.count > 1)
        found_.push_back({1.01 * microseconds, plan});
    }
  }

  void note(const Plan& plan, const Partition& work) {
    found_.push_back({device_.target.is_gpu()
                          ? gpu_microseconds(problem_, device_, misalignments_, plan, work)
                          : cpu_microseconds(problem_, device_, plan, work),
                      plan});
  }

  void add(const Plan& plan) {
    const Partition work(problem_, device_.target, plan);
    if (work.objection == nullptr) note(plan, work);
  }

  const Problem& problem_;
  const DeviceInfo& device_;
  const Misalignments& misalignments_;
  std::vector<int> bands_;
  std::vector<Estimate> found_;
};

bool suits(const Problem& problem) { return problem.signature->has_state() && !problem.segments; }

std::vector<Estimate> estimates(const Problem& problem, const DeviceInfo& device,
                                const Misalignments& misalignments) {
  // A longer sorted state is slow to compile, and loses to top-k's own routines.
  if (problem.signature->traits().ranks && problem.signature->entries() > 16) return {};
  return Search(problem, device, misalignments).take();
}

std::vector<Plan> one_of_each_routine(const Problem& problem, const Target& target) {
  const int cube = target.is_gpu() ? 4 * target.plane_dim : 1;
  std::vector<Plan> plans;
  for (const Lines lines : all_lines) {
    // Long rows, or a large state for each of many columns, are slow to compile.
    const std::int64_t width = is_packed(lines) ? other_dim(problem.layout, lines).extent : 1;
    if (width > short_row ||
        (lines == Lines::PackedColumns && width * std::ssize(problem.signature->state()) > 128))
      continue;
    for (const int team : std::set{1, std::min(4, cube), target.plane_dim, cube}) {
      Plan plan{.lines = lines,
                .team = team,
                .cube = cube,
                .line = problem.signature->state().size() > 16 ? 2 : full_line(problem, target, lines),
                .loads = 2};
      while (plan.line > 1 && Partition(problem, target, plan).objection != nullptr) plan.line /= 2;
      const Partition work(problem, target, plan);
      if (work.objection != nullptr) continue;
      plans.push_back(plan);
      if (Plan several = plan; team <= 4 && problem.signature->state().size() <= 16) {
        several.run = target.is_gpu() ? 3 : 4;
        if (outputs_innermost(problem) > 0 || !target.is_gpu()) several.group = 2;
        if (Partition(problem, target, several).objection == nullptr) plans.push_back(several);
      }
      if (!target.is_gpu()) plan.group = 3;
      plan.cubes = static_cast<int>(std::min<std::int64_t>(5 * work.blocks, 1 << 30));
      for (const Merge merge : {Merge::Chained, Merge::LastCube, Merge::Atomic}) {
        plan.merge = merge;
        if (const Partition split(problem, target, plan); split.objection == nullptr && split.parts > 1)
          plans.push_back(plan);
      }
    }
  }
  return plans;
}

}  // namespace

constinit const Family family{suits,     objection_of<Partition>, schedule, workspace_limit,
                              estimates, one_of_each_routine};

}  // namespace cubefold::dense
