// Counts the arithmetic that kernels do for each byte of their main input, by the source line that asks for
// it. Nothing is run, so it is an estimate. Internal.
#pragma once

#include <cubefold/ir/target.h>

#include <span>
#include <vector>

namespace cubefold {

/// A kernel, and the parameter by which it reads the main input.
struct InputReader {
  const Kernel* kernel;
  NodeId input;
};

struct LineWork {
  Origin origin;
  /// For each byte of the main input. One is a multiplication of one f32, and what is slower counts as more.
  double operations = 0;
};

/// The costliest first. It leaves out what a kernel does outside its loops over the input, if it has such.
std::vector<LineWork> count_work(std::span<const InputReader> readers, const Target& target);

}  // namespace cubefold
