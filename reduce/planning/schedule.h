// A plan made concrete: kernels, and launches with their arguments. Touches no device. Internal.
#pragma once

#include <cubefold/reduce/blocks/parameters.h>
#include <cubefold/reduce/planning/plan.h>
#include <cubefold/reduce/problem/problem.h>
#include <cubefold/runtime/lru.h>

#include <functional>
#include <tuple>

namespace cubefold {

/// A kernel that is traced only if it has to be.
struct KernelSource {
  /// Equal blueprints give equal kernels, so a new shape of a known class finds its program with no tracing.
  template <class Blueprint>
  KernelSource(Kernel (*generate)(const Signature&, const Blueprint&),
               std::shared_ptr<const Signature> signature, Blueprint blueprint) {
    const auto shared = std::make_shared<const Blueprint>(std::move(blueprint));
    trace = [=] { return generate(*signature, *shared); };
    load = [=, trace = trace](Device& device) {
      using Key = std::tuple<Device*, std::uintptr_t, std::uint64_t, Blueprint>;
      static Lru<Key, std::shared_ptr<const Program>> programs(4096);
      return programs.get({&device, reinterpret_cast<std::uintptr_t>(generate), signature->id(), *shared},
                          [&] { return device.load(trace()); });
    };
  }

  std::function<Kernel()> trace;
  std::function<std::shared_ptr<const Program>(Device&)> load;
};

struct Launch {
  std::size_t kernel = 0;
  std::uint32_t cubes = 0;
  std::vector<Binding> bindings;
};

struct Schedule {
  std::string plan;
  std::vector<KernelSource> kernels;
  std::vector<Launch> launches;
  /// If not empty, these give the same bits sooner, where the device can lend zeroed counters.
  std::vector<Launch> launches_with_counters;
  std::size_t workspace_bytes = 0;
};

/// For each operand, the bytes by which its `data` lies past a multiple of line_alignment.
using Misalignments = std::vector<int>;
inline constexpr int line_alignment = 16;

/// Why the plan cannot serve the problem on that target, or null.
const char* objection(const Problem& problem, const Target& target, const Plan& plan);
/// Throws Unsupported if there is an objection.
Schedule schedule(const Problem& problem, const DeviceInfo& device, const Plan& plan,
                  const Misalignments& misalignments);
/// The workspace that suffices for every plan that can serve.
std::size_t workspace_limit(const Problem& problem);

}  // namespace cubefold
