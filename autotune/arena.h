// A contest's data, in one allocation: inputs, outputs, and the baseline's outputs to compare them with.
// Internal.
#pragma once

#include <cubefold/autotune/kernels.h>
#include <cubefold/autotune/tuner.h>

#include <map>

namespace cubefold {

/// Its members queue their work on the stream, and only `differences` waits.
class Arena {
 public:
  Arena(Device& device, const Contest& contest, Stream stream);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  /// These may run side by side, and all must have run before any member below is called.
  std::vector<std::function<void()>> compile_tasks();

  const Arrays& arrays() const { return arrays_; }
  void set_inputs(Data data);
  /// Keeps what `baseline` writes as the right outputs.
  void expect(const std::function<void(const Arrays&)>& baseline);
  /// So that what one candidate wrote cannot pass for the next one's.
  void spoil_outputs() { spoil(arrays_); }
  /// Counts the outputs that are not right, under a number below that of the contest's candidates.
  void compare(std::size_t candidate);
  std::vector<std::uint64_t> differences();

 private:
  using Generator = Kernel (*)(const Target&, Type);
  void launch(Generator generator, const Contest::Array& array, std::initializer_list<Argument> arguments);
  void spoil(const Arrays& arrays);

  Device& device_;
  const Contest& contest_;
  Stream stream_;
  std::vector<Contest::Array> compared_;  // the outputs, with floats whose bits must match as integers
  std::shared_ptr<void> memory_;
  Arrays arrays_;
  Arrays expected_;
  Argument largest_;      // an f64 for each output
  Argument differences_;  // a u64 for each candidate
  std::map<std::pair<Generator, Type>, std::shared_ptr<const Program>> programs_;
};

}  // namespace cubefold
