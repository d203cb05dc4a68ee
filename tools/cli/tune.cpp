// cubefold tune
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/inspect.h>
#include <cubefold/runtime/store.h>

#include "bench/cases.h"
#include "cli/commands.h"
#include "io/files.h"
#include "io/text.h"

#include <unistd.h>

#include <array>

namespace cubefold::cli {
namespace {

void require_winner(const Record& record) {
  if (record.winner.empty()) fail(ErrorCode::Fault, "no candidate gave the right result for {}", record.key);
}

void tune_one(Device& device, const TuneCommand& command) {
  const Request request = make_request(command.request, command.input);
  if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "Tuning on {}...\n", device.info().name);
  const TuningReport report = tuning_report(device, request);
  io::print(command.json ? report.json : report.table);
  require_winner(*report.tuning.record);
}

void tune_cases(Device& device, const TuneCommand& command) {
  const std::string& path = command.request.operation;
  const Options& options = command.request.options;
  const OperationParameters& parameters = command.request.parameters;
  if (command.input.type || command.input.shape || !command.input.strides.empty() || options.axes ||
      options.index_type || options.accumulation_type || command.request.result_type || parameters.k ||
      parameters.smallest || parameters.with_indices || parameters.correction || parameters.reproducible ||
      command.input.segments || command.request.segment_size || command.request.is_scan ||
      command.request.key_size || command.input.gathered || options.weights || options.fill ||
      options.into_output || parameters.inputs.weight || parameters.inputs.bias ||
      parameters.inputs.residual || parameters.groups || parameters.reduction != ops::LossReduction::None ||
      parameters.saves || parameters.backward) {
    invalid(
        "{} is a list of cases, which takes only --device, --strategy, --batch-invariant, --allow-atomics "
        "and --json",
        path);
  }
  const std::vector<bench::Case> cases = bench::parse_cases(io::read_text(path), path);
  bench::check_operations(cases);
  std::vector<Tuning> tunings;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    std::string outcome;
    try {
      Request request = bench::request_of(cases[i], options.strategy);
      request.options.batch_invariant = options.batch_invariant;
      request.options.allow_atomics = options.allow_atomics;
      const bench::View& input = cases[i].input;
      const Tuning& tuning =
          tunings.emplace_back(tune(device, request, {}, std::array{input.offset * input.spec.type.bytes()}));
      outcome = fmt::format("{} ({})", tuning.record->winner, provenance(tuning));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unsupported) fail(error.code(), "{}: {}", cases[i].origin, error.what());
      outcome = "skipped: " + io::printable(error.what());
    }
    const std::string line =
        fmt::format("[{}/{}] {}: {}\n", i + 1, cases.size(), bench::describe(cases[i]), outcome);
    command.json ? fmt::print(stderr, "{}", line) : io::print(line);
  }
  if (command.json) io::print(to_json(tunings));
  if (tunings.empty()) unsupported("every case was skipped, for the reasons listed");
  for (const Tuning& tuning : tunings) require_winner(*tuning.record);
}

}  // namespace

void execute(const TuneCommand& command) {
  if (const std::string& strategy = command.request.options.strategy;
      !strategy.empty() && strategy != "autotune" && strategy != "fastest") {
    invalid("tune times the plans of autotune or fastest: to time the strategy '{}' alone, use bench",
            strategy);
  }
  const Store store = Store::from_environment();
  Device& device = choose_device(command.device);
  names_file(command.request, ".tsv") ? tune_cases(device, command) : tune_one(device, command);
  if (const std::string objection = store.objection(); !objection.empty()) {
    fmt::print(stderr, "cubefold: nothing was kept in '{}': {}\n", io::printable(store.folder.string()),
               objection);
  }
}

}  // namespace cubefold::cli
