// Reductions: one call for the common case, and prepare and run apart for embedders.
//
//   Device& device = best_device();
//   reduce(device, ops::sum(), {x, {f32, {rows, columns}}}, {y, {f32, {rows}}}, {.axes = Axes{1}});
#pragma once

#include <cubefold/autotune/tuner.h>
#include <cubefold/reduce/fuse.h>
#include <cubefold/reduce/keys.h>
#include <cubefold/reduce/operations.h>
#include <cubefold/reduce/scan.h>
#include <cubefold/reduce/segments.h>
#include <cubefold/reduce/tensor.h>
#include <cubefold/runtime/device.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cubefold {

struct Options {
  /// Without it, every axis (the last, for top-k and most fused functions). An empty list reduces none.
  std::optional<Axes> axes = {};
  std::optional<Type> accumulation_type = {};
  /// The type of the results that are values, and of those that are indices, where no output spec gives them.
  std::optional<Type> output_type = {};
  std::optional<Type> index_type = {};
  /// How to choose the plan. Empty means $CUBEFOLD_STRATEGY, or else autotune.
  ///   autotune                 as inferred, until requests of this kind have taken about as long as tuning
  ///                            does; then by timing the plans that give the same bits
  ///   inferred                 by a cost model
  ///   fastest                  by timing all plans at the first call; last bits may depend on the winner
  ///   a plan's name            that plan, or Unsupported
  ///   one-shot:N               a sum in N cubes that add atomically; Unsupported without that atomic
  ///   one-shot-or-chained:N    the same where it can be done, else N cubes and a second launch
  std::string strategy = {};
  /// Lets max and min of nothing give their identity, in place of an error.
  bool identity_if_empty = false;
  /// The index of the first reduced element, for a tensor that is a chunk of a longer one.
  std::int64_t first_index = 0;
  /// Lets tuning pick a sum that adds atomically, whose rounding may differ from call to call.
  bool allow_atomics = false;
  std::optional<Segments> segments = {};
  /// As NumPy's `dtype=` does, a sum, mean or product converts each element to an integer or a bool before it
  /// takes it in, if that is what the output is: the sum of 1.5 and 1.5 is then 2.
  bool convert_elements = false;
  /// The values of the operation's run-time scalars. A new value prepares and compiles nothing.
  std::vector<double> scalars = {};
  /// The bits of a row's or a segment's result depend neither on how many others there are nor on its place.
  bool batch_invariant = false;
  std::optional<Scan> scan = {};
  std::optional<Keys> keys = {};

  // The next four are for reductions of segments and by key. The inputs then come in this order: those that
  // are reduced, the weights, those that a fused write reads, the indices to gather, and the bounds or the
  // keys.

  /// A 1-d input of integers says which of the reduced inputs' rows stands at each position of the axis. An
  /// index outside them is a deferred error.
  bool gather = false;
  /// A 1-d input has a number for each position of the axis, by which its elements are multiplied.
  bool weights = false;
  /// What the results that are values hold where there are no elements.
  std::optional<double> fill = {};
  /// What the output holds already counts as each result's first element, and stays where there is no other.
  bool into_output = false;

  /// An input of bools follows the reduced ones and any weights, and broadcasts to their shape. Only the
  /// elements where it holds are taken, and a result with none is that of an empty segment.
  bool where = false;
  /// It counts as each result's first element, so even `max` has a result for none. A scan takes none.
  std::optional<double> initial = {};
};

/// The most inputs and outputs together.
inline constexpr std::size_t max_operands = 32;

/// Everything about a reduction but its data.
struct Request {
  Operation operation;
  std::vector<TensorSpec> inputs;
  Options options = {};
  /// One for each result, with the reduced axes kept (extent 1, or k) or dropped. Leave it empty for
  /// contiguous outputs that keep them. A fused function's full-size outputs then lie in the order of its
  /// input.
  std::vector<TensorSpec> outputs = {};
};

/// Device memory of the caller's, aligned to 16 bytes, which may hold anything before a call and after it.
struct Workspace {
  void* data = nullptr;
  std::size_t bytes = 0;
};

/// A validated request on a device. Cheap to copy, and threads may share it.
class Reduction {
 public:
  /// Needs no data, and neither compiles nor launches. Throws Invalid or Unsupported.
  Reduction(Device& device, const Request& request);

  const std::vector<TensorSpec>& outputs() const;
  /// Enough for every plan and every alignment of the data.
  std::size_t workspace_bytes() const;
  /// The name of the plan of the last call. Before any, that of the plan which is known without timing.
  std::string plan() const;

  /// Compiles now for data aligned to 16 bytes, and tunes now if the strategy ever would. Tuning uses memory
  /// of its own, and waits for `stream`.
  void tune(Stream stream = {}) const;

  /// Queues the reduction on `stream`. A call waits only if it tunes, or if it is the first for its alignment
  /// and loads a kernel, for which NVIDIA's driver waits for every stream. Inside a graph capture nothing is
  /// tuned. Without a workspace, the device lends one. Any `scalars` take the place of the request's. A call
  /// that throws for its arguments has not touched the outputs.
  void run(std::span<const void* const> inputs, std::span<void* const> outputs, Stream stream = {},
           Workspace workspace = {}, std::span<const double> scalars = {}) const;
  void run(const void* input, void* output, Stream stream = {}, Workspace workspace = {},
           std::span<const double> scalars = {}) const {
    run({&input, 1}, {&output, 1}, stream, workspace, scalars);
  }

 private:
  class Prepared;
  std::shared_ptr<Prepared> prepared_;
};

/// The record of the request's key, tuned now if there is none. Under the strategy `fastest` all plans
/// compete, and under any other those that autotune may choose. `offsets` has the bytes by which each input
/// lies past the start of its allocation, where not 0. Throws Unsupported for no elements, and for unfinished
/// states.
Tuning tune(Device& device, const Request& request, Stream stream = {},
            std::span<const std::int64_t> offsets = {});

/// Prepares, or finds prepared, and runs. The outputs' types are those of their specs.
void reduce(Device& device, const Operation& operation, std::span<const Tensor> inputs,
            std::span<const Tensor> outputs, const Options& options = {}, Stream stream = {});

inline void reduce(Device& device, const Operation& operation, const Tensor& input, const Tensor& output,
                   const Options& options = {}, Stream stream = {}) {
  reduce(device, operation, {&input, 1}, {&output, 1}, options, stream);
}

}  // namespace cubefold
