#include "bench/bare.h"

#include <cubefold/codegen/compile.h>
#include <cubefold/ir/fail.h>
#include <cubefold/reduce/launcher.h>

#include <dlfcn.h>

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

/// The driver that the device has loaded, whose context is current once it has been used.
template <class... Args>
auto driver_function(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  const auto function = reinterpret_cast<int (*)(Args...)>(driver != nullptr ? dlsym(driver, name) : nullptr);
  if (function == nullptr) fail(ErrorCode::Device, "the CUDA driver has no {}", name);
  return [function, name](Args... args) {
    if (const int result = function(args...); result != 0)
      fail(ErrorCode::Device, "{} gave the error {}", name, result);
  };
}

std::function<void()> on_cuda(const Target& target, const Noted& noted) {
  void* module = nullptr;
  void* function = nullptr;
  driver_function<void**, const void*>("cuModuleLoadData")(&module, compile(*noted.kernel, target).c_str());
  driver_function<void**, void*, const char*>("cuModuleGetFunction")(&function, module,
                                                                     symbol_name(*noted.kernel).c_str());
  const auto arguments = std::make_shared<std::vector<Argument>>(noted.arguments);
  std::vector<void*> parameters;
  for (Argument& argument : *arguments) parameters.push_back(&argument.bits);
  const auto launch = driver_function<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                      unsigned, void*, void**, void**>("cuLaunchKernel");
  return [launch, function, arguments, parameters, cubes = noted.cubes,
          units = noted.kernel->cube_dim]() mutable {
    launch(function, cubes, 1, 1, units, 1, 1, 0, nullptr, parameters.data(), nullptr);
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
  const Schedule scheduled =
      schedule(Problem(request), device.info(), parse_plan(plan), Skews(tensors.size(), 0));
  std::vector<Noted> notes;
  std::vector<std::shared_ptr<const Program>> spies;
  for (const KernelSource& kernel : scheduled.kernels)
    spies.push_back(std::make_shared<Spy>(kernel.trace(), notes));
  run_schedule(device, scheduled, spies, tensors, {}, workspace);

  std::vector<std::function<void()>> launches;
  for (const Noted& noted : notes)
    launches.push_back(target.backend == Backend::Ptx ? on_cuda(target, noted) : elsewhere(device, noted));
  return [launches] {
    for (const std::function<void()>& launch : launches) launch();
  };
}

}  // namespace cubefold::bench
