#include <cubefold/reduce/routines/segments/partition.h>

#include <fmt/format.h>

namespace cubefold::segmented {
namespace {

/// Both plans share one form of name, in which `r1` means that there are no windows.
constexpr const char* name_form = "segments-{}-t{}-c{}-v{}-u{}-g{}-r{}-s{}";

std::optional<Plan> parse(PlanWords& words) {
  if (!words.take("segments")) return std::nullopt;
  TeamsPlan plan{words.lines(),   words.size('t'), words.size('c'),
                 words.size('v'), words.size('u'), words.size('g')};
  const int run = words.size('r');
  plan.cubes = words.size('s');
  if (run == 1) return plan;
  return WindowsPlan{plan.lines, plan.cube, plan.line, plan.loads, plan.tiny, run, plan.cubes};
}

}  // namespace

std::string TeamsPlan::name(const Target& /*target*/) const {
  return fmt::format(name_form, name_of(lines), team, cube, line, loads, tiny, 1, cubes);
}

std::string WindowsPlan::name(const Target& target) const {
  return fmt::format(name_form, name_of(lines), target.plane_dim, cube, line, loads, cell, run, cubes);
}

const char* TeamsPlan::objection(const Problem& problem, const Target& target) const {
  const char* reason = sizes_objection(target, {lines, team, cube, line, loads});
  return reason != nullptr ? reason : Partition(problem, target, *this).objection;
}

const char* WindowsPlan::objection(const Problem& problem, const Target& target) const {
  const char* reason = sizes_objection(target, {lines, 1, cube, line, loads});
  return reason != nullptr ? reason : Partition(problem, target, *this).objection;
}

constinit const Family family{TeamsPlan::suits, parse,      workspace_limit,
                              search_gpu,       search_cpu, one_of_each_routine};

}  // namespace cubefold::segmented
