// A family of routines as planning sees it, and the questions that are put to all families. Internal.
#pragma once

#include <cubefold/reduce/planning/plan.h>

namespace cubefold {

struct Estimate {
  double microseconds;
  Plan plan;
};

/// What a search for plans is asked for.
struct Search {
  std::size_t most = 1;
  /// It also tries plans that are not worth compiling until requests like this one have proved common.
  bool is_broad = false;
  bool prunes = true;  ///< It leaves out plans that are estimated at over twice the best.
  bool may_use_workspace = true;
  bool allows_atomics = false;
  const Plan* like = nullptr;  ///< If given, only plans with this one's order count.
};

/// The functions after `parse` are called only for problems that it suits.
struct Family {
  bool (*suits)(const Problem& problem);
  /// Takes no word, and gives nothing, if the name is another family's.
  std::optional<Plan> (*parse)(PlanWords& words);
  /// Enough for each of its plans that can serve.
  std::size_t (*workspace_limit)(const Problem& problem);
  /// The plans worth considering, which all can serve. Among equal estimates, the earlier plan is preferred.
  std::vector<Estimate> (*search_gpu)(const Context& context, const Search& search);
  std::vector<Estimate> (*search_cpu)(const Context& context, const Search& search);
  /// For a batch-invariant problem: some plan with the order that such rows get. Null if nothing in it
  /// rounds.
  Plan (*batch_invariant)(const Problem& problem, const Target& target);
  /// A small plan for each of its routines, for the tests and for `check`. Some may be unable to serve.
  std::vector<Plan> (*one_of_each_routine)(const Problem& problem, const Target& target);
};

/// routines/families.cpp lists them.
std::span<const Family* const> families();

/// Throws Invalid unless `name` has the form of a plan's.
Plan parse_plan(std::string_view name);

/// The workspace that suffices for every plan that can serve.
std::size_t workspace_limit(const Problem& problem);

/// The cost models' best first. Never empty. Those of a batch-invariant problem all have one order.
std::vector<Plan> candidates(const Context& context, Search search);

/// The plan that runs until a tuning finds a better one, and whose order sets the bits of a result. It
/// depends on the request and the device's model, and not on a CPU's threads.
Plan inferred_plan(const Context& context);

std::vector<Plan> one_of_each_routine(const Context& context);

}  // namespace cubefold
