#include <cubefold/ir/fail.h>
#include <cubefold/reduce/explain.h>
#include <cubefold/reduce/planning/family.h>
#include <cubefold/reduce/planning/strategy.h>
#include <cubefold/reduce/problem/plain_request.h>

#include <fmt/format.h>

#include <set>
#include <utility>

namespace cubefold {
namespace {

std::string describe(const std::vector<Dim>& dims, std::size_t operand) {
  std::vector<std::string> parts;
  for (const Dim& dim : dims)
    parts.push_back(fmt::format("{} (stride {})", dim.extent, dim.strides[operand]));
  return fmt::format("{}", fmt::join(parts.rbegin(), parts.rend(), " x "));
}

std::string describe(const Problem& problem, const Schedule& chosen, const std::vector<Kernel>& kernels) {
  const Types& types = problem.signature->types();
  std::string text =
      fmt::format("kept       {}\nreduced    {}\n", describe(problem.layout.kept, problem.layout.lead),
                  describe(problem.layout.reduced, problem.layout.lead));
  const char* label = "operation";
  for (const std::string& line : problem.signature->listing())
    text += fmt::format("{:10} {}\n", std::exchange(label, ""), line);
  if (const auto& scan = problem.scan) {
    text += fmt::format("scan       {}, {}{}\n", scan->exclusive ? "exclusive" : "inclusive",
                        scan->reverse ? "in reverse" : "forward",
                        problem.segments ? ", afresh in each segment" : "");
  }
  if (problem.keys)
    text += fmt::format("keys       {}{}\n", problem.keys->size,
                        problem.keys->are_grouped ? ", grouped already" : "");
  if (problem.table_rows > 0) text += fmt::format("gather     from {} rows\n", problem.table_rows);
  if (problem.layout.abreast > 1)
    text += fmt::format("rows       each is {} neighbouring columns\n", problem.layout.abreast);
  if (problem.layout.repeats > 1 || problem.layout.copies.extent > 1) {
    text += fmt::format("broadcast  each element counts {} times, and each result is written {} times\n",
                        problem.layout.repeats, problem.layout.copies.extent);
  }
  text += fmt::format("types      {} input, {} accumulation, {}-bit addressing\n", types.input,
                      types.accumulation, types.index.element_bits());
  for (const TensorSpec& output : problem.outputs())
    text += fmt::format("output     {} {}\n", output.type, shape_text(output.shape));
  text += fmt::format("workspace  {} bytes\n", chosen.workspace_bytes);
  for (const Launch& launch :
       chosen.launches_with_counters.empty() ? chosen.launches : chosen.launches_with_counters) {
    text += fmt::format("launch     {} cubes of {} units\n", launch.cubes, kernels[launch.kernel].cube_dim);
  }
  return text;
}

template <class List>
std::vector<std::string> plan_names(const DeviceInfo& device, const Request& request, List list) {
  std::vector<std::string> names;
  naming_errors(request.operation.name(), [&] {
    const Problem problem(PlainRequest(request).request);
    if (problem.is_empty()) return;
    std::set<std::string> seen;
    for (const Plan& plan : list(Context{problem, device})) {
      if (std::string name = plan.name(device.target); seen.insert(name).second)
        names.push_back(std::move(name));
    }
  });
  return names;
}

}  // namespace

Explanation explain(const DeviceInfo& device, const Request& request) {
  Explanation explanation{"none", "the output is empty, so nothing is launched\n", {}};
  naming_errors(request.operation.name(), [&] {
    const Strategy strategy(request.options);
    const Problem problem(PlainRequest(request).request, strategy.is_wide());
    if (problem.is_empty()) return;
    const Context context{problem, device};
    const Schedule chosen = Choice(strategy, context).plan().schedule(context);
    for (const KernelSource& kernel : chosen.kernels) explanation.kernels.push_back(kernel.trace());
    explanation.plan = chosen.plan;
    explanation.details = describe(problem, chosen, explanation.kernels);
  });
  return explanation;
}

std::vector<std::string> candidate_plans(const DeviceInfo& device, const Request& request) {
  return plan_names(device, request, [&](const Context& context) {
    Strategy strategy(request.options);
    strategy.named.reset();
    return Choice(strategy, context).candidates(160);
  });
}

std::vector<std::string> all_plans(const DeviceInfo& device, const Request& request) {
  return plan_names(device, request, [](const Context& context) {
    std::vector<Plan> plans = candidates(context, {.most = SIZE_MAX, .prunes = false});
    std::ranges::move(candidates(context, {.most = SIZE_MAX, .is_broad = true, .prunes = false}),
                      std::back_inserter(plans));
    return plans;
  });
}

std::vector<std::string> routine_plans(const DeviceInfo& device, const Request& request) {
  return plan_names(device, request, one_of_each_routine);
}

}  // namespace cubefold
