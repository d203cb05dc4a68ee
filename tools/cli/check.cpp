// cubefold check
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/check.h>

#include "cli/commands.h"
#include "io/files.h"
#include "io/functions.h"
#include "io/text.h"

#include <algorithm>

namespace cubefold::cli {
namespace {

/// Prints the report, and gives whether it is good.
bool check_types(const Operation& operation, const std::vector<Type>& types, const CheckOptions& options) {
  const CheckReport report = check(operation, io::one_for_each(types, operation, "--dtype"), options);
  const std::string outcome =
      report.ok() ? fmt::format("ok: {}\n", fmt::join(report.passed, ", ")) : report.failure;
  io::print(fmt::format("{:4}  {}", fmt::format("{}", fmt::join(types, ",")), outcome));
  return report.ok();
}

/// Stops at the first type that fails, since the others would mostly say the same.
bool check_each_type(const Operation& operation, const CheckOptions& options) {
  std::vector<Type> types(element_types.rbegin(), element_types.rend());
  std::ranges::stable_partition(types, [](Type type) { return !type.is_fp8(); });
  std::ranges::stable_partition(types, [](Type type) { return type == f32; });
  std::vector<std::pair<Type, Error>> refusals;
  for (const Type type : types) {
    try {
      if (!check_types(operation, {type}, options)) return false;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Invalid && error.code() != ErrorCode::Unsupported) throw;
      refusals.emplace_back(type, error);
    }
  }
  if (refusals.size() == types.size()) throw Error(refusals[0].second);
  for (const auto& [type, error] : refusals)
    io::print(fmt::format("{:4}  not taken: {}\n", type, io::printable(error.what())));
  return true;
}

}  // namespace

void execute(const CheckCommand& command) {
  if (io::is_function(command.operation))
    invalid("{} is a fused function, and check takes reductions: bench checks its results",
            command.operation);
  OperationParameters parameters = command.parameters;
  if (is_built_in(command.operation) && io::lowercase(command.operation).ends_with("topk") && !parameters.k)
    parameters.k = 3;
  const Operation operation = find_operation(command.operation, parameters);
  if (!(command.types ? check_types(operation, *command.types, command.options)
                      : check_each_type(operation, command.options)))
    fail(ErrorCode::Fault, "{} fails its check", operation.name());
}

}  // namespace cubefold::cli
