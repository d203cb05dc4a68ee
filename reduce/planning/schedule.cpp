#include <cubefold/reduce/planning/family.h>

#include <algorithm>

namespace cubefold {
namespace {

/// The most cubes of that size that any target takes in one launch.
constexpr std::int64_t cubes_per_launch(int cube) { return max_cubes / cube; }

}  // namespace

void Schedule::add_reduction(const Context& context, const std::vector<Binding>& sources,
                             std::optional<std::size_t> spare_from) {
  const Plan best =
      spare_from ? inferred_plan(context) : candidates(context, {.may_use_workspace = false}).front();
  Schedule inner = best.schedule(context);
  workspace_bytes = std::max(workspace_bytes, spare_from.value_or(0) + inner.workspace_bytes);
  for (Launch& launch : inner.launches) {
    launch.kernel += kernels.size();
    for (Binding& binding : launch.bindings) {
      if (binding.from == Binding::From::Workspace) binding.offset += spare_from.value_or(0);
      if (binding.from == Binding::From::Operand) binding = sources[binding.value];
    }
    launches.push_back(std::move(launch));
  }
  kernels.insert(kernels.end(), inner.kernels.begin(), inner.kernels.end());
}

Number declare_first_cube(ParameterList& list, std::int64_t cubes, int cube) {
  return cubes > cubes_per_launch(cube) ? list.number("first_cube", 0) : Number{};
}

void add_launches(std::vector<Launch>& launches, Launch each, std::int64_t cubes, int cube,
                  const Number& first_cube) {
  for (std::int64_t first = 0; first < cubes; first += cubes_per_launch(cube)) {
    each.cubes = static_cast<std::uint32_t>(std::min(cubes - first, cubes_per_launch(cube)));
    if (first_cube.slot >= 0) each.bindings[first_cube.slot].value = first;
    launches.push_back(each);
  }
}

}  // namespace cubefold
