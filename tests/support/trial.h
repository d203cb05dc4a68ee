// Runs a case on the test device and holds its results to the reference.
#pragma once

#include "reference/reference.h"
#include "support/cases.h"
#include "support/tensors.h"

#include <string>
#include <vector>

namespace cubefold::test {

/// The data of one case and its expected results, which serve any number of runs.
class Trial {
 public:
  explicit Trial(Case c);

  /// Runs into freshly poisoned outputs, and checks the results and that nothing else was written. A failure
  /// or an error fails the test, with the whole request and its plan.
  void check(const std::string& strategy, Stream stream = {}, Workspace workspace = {});
  void check(const Reduction& reduction, Stream stream = {}, Workspace workspace = {});

  /// Makes each call of the reduction. A test may put its own way in place of the direct one.
  std::function<void(const std::function<void()>& call)> perform = [](const auto& call) { call(); };

  /// As the last run left it.
  const DeviceTensor& output(std::size_t i = 0);

 private:
  /// What is wrong, if anything.
  std::optional<std::string> run(const Reduction& reduction, Stream stream, Workspace workspace);

  Case case_;
  DeviceTensor input_;
  std::optional<DeviceTensor> second_input_;
  std::vector<DeviceTensor> bounds_;
  std::vector<DeviceTensor> outputs_;
  reference::Expected expected_;
  std::optional<Reduction> left_out_;  // of the sample, and still to run if its output is asked for
};

/// Whether to make the next of a test case's many checks: always, unless CUBEFOLD_TEST_SAMPLE=N asks for the
/// first N and then ever fewer, so that an emulator gets through the suite.
bool in_sample();

/// A size for the test device: the interpreter is slow, and the CPU is shared with the other tests.
/// CUBEFOLD_TEST_SMALL gives any device the interpreter's sizes, for a GPU that is emulated.
std::int64_t scaled(std::int64_t on_gpu, std::int64_t on_cpu, std::int64_t on_sim);

}  // namespace cubefold::test
