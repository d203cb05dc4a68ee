// cubefold bench, and cubefold random-cases
#include <cubefold/ir/fail.h>

#include "bench/overheads.h"
#include "bench/report.h"
#include "cli/commands.h"
#include "io/files.h"

namespace cubefold::cli {

void execute(const BenchCommand& command) {
  std::vector<bench::Case> cases = bench::parse_cases(io::read_text(command.cases), command.cases);
  if (!command.families.empty()) cases = bench::select_families(cases, command.families);
  bench::check_operations(cases);
  for (bench::Case& each : cases) each.batch_invariant = command.batch_invariant;
  const auto open = [&]() -> Device& { return choose_device(command.device); };
  if (command.overheads) return bench::run_overheads(open, cases, command.json);
  if (command.first_calls) return bench::run_first_calls(open, cases, command.strategy, command.json);
  if (command.most_checked < 1) invalid("--sample is {}: use 1 or more", command.most_checked);
  const bench::Settings settings{command.strategy, command.sweep, command.cupti_library,
                                 command.most_checked};
  const auto report = command.json ? bench::make_json(settings) : bench::make_table(cases, settings);
  bench::run_cases(open(), cases, settings, *report);
}

void execute(const RandomCasesCommand& command) { io::print(bench::random_cases(command.wanted)); }

}  // namespace cubefold::cli
