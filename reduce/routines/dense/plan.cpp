#include <cubefold/reduce/routines/dense/search.h>

#include <set>

namespace cubefold::dense {
namespace {

/// The first word of a name says who owns a row on the target. It follows from the others.
constexpr std::array<std::string_view, 4> owner_names{"unit", "group", "plane", "cube"};
constexpr std::array<std::string_view, 4> merge_names{"", "chained", "last", "atomic"};

std::string_view owner_name(const DensePlan& plan, int plane) {
  if (plan.team == 1) return "unit";
  if (plan.team < plane && plan.team < plan.cube) return "group";
  return plan.team == plane && is_parallel(plan.lines) ? "plane" : "cube";
}

bool suits(const Problem& problem) {
  return problem.pattern() == Pattern::Reduce && problem.signature->has_state();
}

std::optional<Plan> parse(PlanWords& words) {
  if (words.take("one")) {
    const bool may_chain = words.take("shot-or");
    return OneShotPlan{words.size(may_chain ? "chained:" : "shot:"), may_chain};
  }
  if (std::ranges::none_of(owner_names, [&](std::string_view owner) { return words.take(owner); }))
    return std::nullopt;
  DensePlan plan{words.lines(), words.size("t"), words.size("c"), words.size("v"), words.size("u")};
  plan.interleave = words.size("g", 1);
  plan.run = words.size("r", 1);
  plan.cubes = words.size("s", 0);
  if (plan.cubes > 0) plan.merge = static_cast<Merge>(words.one_of(merge_names));
  plan.is_general = words.take("general");
  return plan;
}

std::vector<Plan> one_of_each_routine(const Problem& problem, const Target& target) {
  const bool gpu = target.is_gpu();
  const int cube = gpu ? 4 * target.plane_dim : 1;
  const std::int64_t values = std::ssize(problem.signature->state());
  std::vector<Plan> plans;
  for (const Lines lines : all_lines) {
    // Long rows, or a large state for each of many columns, are slow to compile.
    const std::int64_t width = is_packed(lines) ? other_dim(problem.layout, lines).extent : 1;
    if (width > short_row || (lines == Lines::PackedColumns && width * values > 128)) continue;
    for (const int team : std::set{1, std::min(4, cube), target.plane_dim, cube}) {
      DensePlan plan{lines, team, cube, values > 16 ? 2 : full_line(problem, target, lines), 2};
      while (plan.line > 1 && objection_to(plan, problem, target) != nullptr) plan.line /= 2;
      const Partition whole(problem, target, plan);
      if (whole.objection != nullptr) continue;
      plan.is_general = team == 4;
      plans.emplace_back(plan);

      DensePlan several = plan;
      several.run = gpu ? 3 : 4;
      if (!gpu || outputs_innermost(problem) > 0) several.interleave = 2;
      if (team <= 4 && values <= 16) plans.emplace_back(several);

      if (!gpu) plan.interleave = 3;
      plan.cubes = static_cast<int>(std::min<std::int64_t>(5 * whole.blocks, 1 << 30));
      for (const Merge merge : {Merge::Chained, Merge::LastCube, Merge::Atomic}) {
        plan.merge = merge;
        if (const Partition split(problem, target, plan); split.objection == nullptr && split.parts > 1)
          plans.emplace_back(plan);
      }
    }
  }
  return plans;
}

}  // namespace

std::string DensePlan::name(const Target& target) const {
  std::string text = fmt::format("{}-{}-t{}-c{}-v{}-u{}", owner_name(*this, target.plane_dim), name_of(lines),
                                 team, cube, line, loads);
  if (interleave > 1) text += fmt::format("-g{}", interleave);
  if (run > 1) text += fmt::format("-r{}", run);
  if (merge != Merge::None)
    text += fmt::format("-s{}-{}", cubes, merge_names.at(static_cast<std::size_t>(merge)));
  return is_general ? text + "-general" : text;
}

const char* objection_to(const DensePlan& plan, const Problem& problem, const Target& target) {
  return suits(problem) ? Partition(problem, target, plan).objection : wrong_routine;
}

const char* objection_to(const OneShotPlan& /*plan*/, const Problem& problem, const Target& /*target*/) {
  return !suits(problem) || problem.signature->traits().ranks ? "only a dense sum can be added up by atomics"
                                                              : nullptr;
}

constinit const Family family{
    suits, parse, workspace_limit, search_gpu, search_cpu, batch_invariant_plan, one_of_each_routine};

}  // namespace cubefold::dense
