#include "bench/bare.h"

#include <cubefold/codegen/compile.h>
#include <cubefold/reduce/planning/family.h>
#include <cubefold/reduce/planning/launcher.h>
#include <cubefold/runtime/cuda_driver.h>

namespace cubefold::bench {
namespace {

struct Noted {
  const Kernel* kernel;
  std::uint32_t cubes;
  std::vector<Argument> arguments;
};

/// Notes its launches, and runs nothing.
class Spy final : public Program {
 public:
  Spy(const Kernel& kernel, std::vector<Noted>& notes) : Program(kernel), kernel_(kernel), notes_(notes) {}

 private:
  void enqueue(std::uint32_t cubes, std::span<const Argument> arguments, Stream /*stream*/) const override {
    notes_.push_back({&kernel_, cubes, {arguments.begin(), arguments.end()}});
  }

  Kernel kernel_;
  std::vector<Noted>& notes_;
};

/// The device's context is current once it has been used.
std::function<void()> on_cuda(const Target& target, const Noted& noted) {
  const cuda::Driver& driver = cuda::driver();
  gpu::Handle module = nullptr;
  gpu::Handle function = nullptr;
  driver.check(driver.load_module(&module, compile(*noted.kernel, target).c_str()), "loading a kernel");
  driver.check(driver.find_function(&function, module, symbol_name(*noted.kernel).c_str()),
               "finding a kernel");
  const auto arguments = std::make_shared<std::vector<Argument>>(noted.arguments);
  std::vector<void*> parameters;
  for (Argument& argument : *arguments) parameters.push_back(&argument.bits);
  return [&driver, function, arguments, parameters, cubes = noted.cubes,
          units = noted.kernel->cube_dim]() mutable {
    driver.check(driver.launch(function, cubes, 1, 1, units, 1, 1, 0, nullptr, parameters.data(), nullptr),
                 "launching a kernel");
  };
}

std::function<void()> elsewhere(Device& device, const Noted& noted) {
  return [program = device.load(*noted.kernel), cubes = noted.cubes, arguments = noted.arguments] {
    program->launch(cubes, arguments);
  };
}

}  // namespace

std::function<void()> bare_launches(Device& device, const Request& request, const std::string& plan,
                                    std::span<const Argument> tensors, Workspace workspace) {
  const Target& target = device.info().target;
  const Problem problem(request);
  const Schedule scheduled = parse_plan(plan).schedule({problem, device.info()});
  std::vector<Noted> notes;
  std::vector<std::shared_ptr<const Program>> spies;
  for (const KernelSource& kernel : scheduled.kernels)
    spies.push_back(std::make_shared<Spy>(kernel.trace(), notes));
  run_schedule(device, scheduled, spies,
               {tensors, scalar_arguments(problem, request.options.scalars), {}, workspace});

  std::vector<std::function<void()>> launches;
  for (const Noted& noted : notes)
    launches.push_back(target.backend == Backend::Ptx ? on_cuda(target, noted) : elsewhere(device, noted));
  return [launches] {
    for (const std::function<void()>& launch : launches) launch();
  };
}

}  // namespace cubefold::bench
