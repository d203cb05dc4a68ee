// A plan made concrete: kernels, and launches with their arguments. Touches no device. Internal.
#pragma once

#include <cubefold/reduce/blocks/parameters.h>
#include <cubefold/reduce/problem/problem.h>
#include <cubefold/runtime/lru.h>

#include <functional>
#include <memory>
#include <tuple>

namespace cubefold {

/// A kernel that is traced only if it has to be.
struct KernelSource {
  /// Equal blueprints give equal kernels, so a new shape of a known class finds its program with no tracing.
  template <class Blueprint>
  KernelSource(Kernel (*generate)(const Signature&, const Blueprint&),
               std::shared_ptr<const Signature> signature, Blueprint blueprint) {
    using Key = std::tuple<std::uintptr_t, std::uint64_t, Blueprint>;
    struct Known {
      Lru<Key, std::shared_ptr<const Program>> programs{4096};
    };
    const auto key = std::make_shared<const Key>(reinterpret_cast<std::uintptr_t>(generate), signature->id(),
                                                 std::move(blueprint));
    trace = [=] { return generate(*signature, std::get<Blueprint>(*key)); };
    find = [key](Device& device) { return device.attached<Known>().programs.find(*key).value_or(nullptr); };
    load = [key, trace = trace](Device& device) {
      return device.attached<Known>().programs.get(*key, [&] { return device.load(trace()); });
    };
  }

  std::function<Kernel()> trace;
  /// The first gives null unless the device has the program in memory.
  std::function<std::shared_ptr<const Program>(Device&)> find, load;
};

struct Launch {
  std::size_t kernel = 0;
  std::uint32_t cubes = 0;
  std::vector<Binding> bindings;
};

struct Schedule {
  /// Adds a kernel whose parameters are all that the list has so far, and gives a launch of it with no cubes.
  template <class Blueprint>
  Launch add_kernel(const Problem& problem, const ParameterList& list,
                    Kernel (*generate)(const Signature&, const Blueprint&), Blueprint blueprint) {
    blueprint.io.parameters = list.parameters();
    kernels.emplace_back(generate, problem.signature, std::move(blueprint));
    workspace_bytes = std::max(workspace_bytes, list.workspace_bytes());
    return {kernels.size() - 1, 0, list.bindings()};
  }

  /// Adds the launches of another reduction, by the best plan that needs no workspace. `sources` says where
  /// each of its operands is.
  /// With `spare_from`, it is the inferred plan, which has the workspace from that byte on.
  void add_reduction(const Context& context, const std::vector<Binding>& sources,
                     std::optional<std::size_t> spare_from = {});

  std::string plan;
  std::vector<KernelSource> kernels;
  std::vector<Launch> launches;
  /// If not empty, these give the same bits sooner, where the device can lend zeroed counters.
  std::vector<Launch> launches_with_counters;
  std::size_t workspace_bytes = 0;
};

/// The parameter for Io::Blueprint::first_cube, if that many cubes may take several launches.
Number declare_first_cube(ParameterList& list, std::int64_t cubes, int cube);

/// Adds as many launches as `cubes` cubes take. Where that is several, `first_cube` tells each where it
/// starts.
void add_launches(std::vector<Launch>& launches, Launch each, std::int64_t cubes, int cube,
                  const Number& first_cube);

}  // namespace cubefold
