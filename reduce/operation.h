// The handle by which an instruction is passed around, and the ways to build new operations from old.
#pragma once

#include <cubefold/reduce/values.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace cubefold {

class Instruction;
struct Graph;
struct Traits;

/// What a reduction computes, and what cubefold has learnt about it. Make one and keep it: warm calls are
/// found by its identity, while a fresh one is traced again. Cheap to copy, and threads may share it.
class Operation {
 public:
  explicit Operation(std::unique_ptr<const Instruction> instruction);

  const std::string& name() const;
  const Traits& traits() const;
  /// How many tensors it takes: those that are reduced, then those that a fused write reads.
  std::size_t inputs() const;
  std::size_t reduced_inputs() const;
  std::size_t outputs() const;
  /// The types of the run-time scalars that each call gives it, in the order in which data flows.
  const std::vector<Type>& scalars() const;
  bool gives_states() const;
  /// Whether `fuse` made it.
  bool is_fused() const;
  /// Of the vectors that it gives, if `for_each_entry` made it.
  std::optional<std::int64_t> length() const;

  // Internal.
  struct Shared;
  explicit Operation(Graph graph);
  Shared& shared() const { return *shared_; }

 private:
  std::shared_ptr<Shared> shared_;
};

template <class T, class... Args>
Operation make_operation(Args&&... args) {
  return Operation(std::make_unique<const T>(std::forward<Args>(args)...));
}

Operation renamed(const Operation& operation, std::string name);

/// Several operations over the same inputs in one pass, with all their results in order.
Operation together(const std::vector<Operation>& operations);

/// Makes the element to reduce from one element of each input, lane by lane.
using ReadFunction = std::function<Value(const Values& elements)>;

/// Reduces read(inputs...) with no tensor in between. The inputs broadcast against one another, as in NumPy.
///
///   const Operation dot = fuse_read(ops::sum(), 2, [](const Values& x) { return x[0] * x[1]; });
Operation fuse_read(const Operation& operation, std::size_t inputs, ReadFunction read);

struct ReadShape {
  std::size_t inputs = 1;
  /// Numbers that each call gives in Options::scalars. A new value needs no tensor, and compiles nothing.
  std::vector<Type> scalars = {};
};

struct Reading {
  Values elements;  ///< One of each input.
  Value index;      ///< As Instruction::lift gets it.
  Values scalars;
};
/// Gives an element for each input of the operation that it is fused to.
using GeneralRead = std::function<Values(const Reading&)>;

/// The same for a read that needs the index or a scalar, or that gives several elements.
///
///   const Operation count_above = fuse_read(ops::sum(), {.scalars = {f32}}, [](const Reading& x) {
///     return Values{x.elements[0] > x.scalars[0]};
///   });
Operation fuse_read(const Operation& operation, const ReadShape& shape, GeneralRead read);

/// Makes the outputs from the results and one element of each extra tensor, lane by lane. Values come as they
/// were accumulated, not yet rounded, and indices as i64. What it gives decides the outputs' default types.
using WriteFunction = std::function<Values(const Values& results, const Values& extras)>;

struct WriteShape {
  /// Tensors that follow the reduced inputs. Each broadcasts against the output: with the reduced axes kept
  /// if it has the inputs' rank, and else with them dropped.
  std::size_t extras = 0;
  std::size_t outputs = 1;
  /// As in ReadShape. The function finds them after the extras.
  std::vector<Type> scalars = {};
};
Operation fuse_write(const Operation& operation, WriteShape shape, WriteFunction write);

inline constexpr std::int64_t max_length = 1 << 20;

/// Gives a vector for each row, over any axes. Each result has one more axis at its end, of `length` entries.
/// Every entry is a reduction of the whole row, whose last input is not a tensor but the entry's number, an
/// i32. So the work grows with the length.
///
///   const Operation histogram = for_each_entry(
///       fuse_read(ops::sum(), 2, [](const Values& x) { return cast(i32, x[0]) == x[1]; }), 256);
Operation for_each_entry(const Operation& operation, std::int64_t length);

// Unfinished states, for data that comes in chunks or lies on several devices. A tensor of states is i64,
// with one more axis at the end for the words of a state; `axes` counts the others. All three steps need the
// same Options::accumulation_type, if any, and Options::first_index says where a chunk's indices begin.

/// Elements in, states out.
Operation to_states(const Operation& operation);
/// States in, fewer states out. `elements` has the types of the inputs that the states were made from.
Operation merge_states(const Operation& operation, std::vector<Type> elements);
/// States in, merged along the reduced axes, and results out.
Operation finish_states(const Operation& operation, std::vector<Type> elements);

}  // namespace cubefold
