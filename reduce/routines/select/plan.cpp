#include <cubefold/reduce/routines/select/partition.h>

#include <fmt/format.h>

namespace cubefold::topk {
namespace {

std::optional<Plan> parse(PlanWords& words) {
  if (words.take("tournament")) return TournamentPlan{words.size('c'), words.size('v')};
  if (words.take("select"))
    return SelectPlan{words.size('c'), words.size('v'), words.size('u'), words.size('g')};
  if (words.take("radix"))
    return RadixPlan{words.size('c'), words.size('v'), words.size('u'), words.size('s')};
  return std::nullopt;
}

}  // namespace

std::string TournamentPlan::name(const Target& /*target*/) const {
  return fmt::format("tournament-c{}-v{}", cube, line);
}

std::string SelectPlan::name(const Target& /*target*/) const {
  return fmt::format("select-c{}-v{}-u{}-g{}", cube, line, loads, group);
}

std::string RadixPlan::name(const Target& /*target*/) const {
  return fmt::format("radix-c{}-v{}-u{}-s{}", cube, line, loads, cubes);
}

const char* TournamentPlan::objection(const Problem& problem, const Target& target) const {
  return Partition(problem, target, *this).objection;
}

const char* SelectPlan::objection(const Problem& problem, const Target& target) const {
  return Partition(problem, target, *this).objection;
}

const char* RadixPlan::objection(const Problem& problem, const Target& target) const {
  return Partition(problem, target, *this).objection;
}

constinit const Family family{is_ranking, parse,      workspace_limit,
                              search_gpu, search_cpu, one_of_each_routine};

}  // namespace cubefold::topk
