// Fused functions: arithmetic on elements, with folds over each row whose results flow back into it.
//
//   const Operation softmax = fuse("my_softmax", [](Value x) {
//     const Value shifted = exp(x - fold(ops::max(), x));
//     return shifted / fold(ops::sum(), shifted);
//   });
//
// It runs as any other operation does. docs/fusing.md tells more.
#pragma once

#include <cubefold/reduce/operation.h>
#include <cubefold/reduce/tensor.h>

#include <optional>
#include <span>

namespace cubefold {

/// What a fused function is given. Floats come in the accumulation type, and integers as they are.
struct Operands {
  Values inputs;  ///< An element of each. They broadcast against one another, as in NumPy.
  Values scalars;
  Value index;                ///< The element's, as Instruction::lift gets it.
  Value count;                ///< The elements in its row, in the accumulation type.
  Value row_length;           ///< The same, in the type of the index.
  std::vector<Type> outputs;  ///< What each output is stored as, if it is given in the accumulation type.
};

/// An output that depends on the elements is full-size, and one that depends only on folds has a value for
/// each row.
struct FusedOutput {
  /// Unless the caller asks for another. By default a float is stored as the first input is.
  std::optional<Type> type = {};
  /// The input whose shape it has, and whose type if that is a float.
  std::optional<std::size_t> like = {};
  /// Where that input is broadcast, the values are summed, as those of a gradient are.
  bool is_summed = false;
  /// It is a value of the row, such as a fold's result, that the derivative need not work out again. Such
  /// outputs come last, keep their own types, and are given only by `saving`.
  bool is_saved = false;
};

struct FusedScalar {
  Type type = f64;
  std::optional<double> usual = {};  ///< If all have one, a call may give no scalars.
};

struct FuseShape {
  std::size_t inputs = 1;
  std::vector<FusedOutput> outputs = {{}};
  std::vector<FusedScalar> scalars = {};
  Axes axes = {-1};  ///< Unless the caller names others.
  /// The inputs that `derivative` gives no gradient for, such as integers.
  std::vector<std::size_t> constants = {};
  /// Checks the inputs, and may view them and the axes in another way before they broadcast. An output is
  /// viewed as the input that it is like.
  std::function<void(std::span<TensorSpec> inputs, Axes& axes)> arrange = {};
};

using FusedBody = std::function<Values(const Operands&)>;

/// The body is traced once for each set of types. It has no device control flow: use `select`.
Operation fuse(std::string name, FuseShape shape, FusedBody body);

/// The same for a lambda that takes a Value of each input, and gives one.
template <class Lambda>
Operation fuse(std::string name, Lambda lambda) {
  return [&]<class... Inputs>(std::function<Value(Inputs...)> function) {
    return fuse(std::move(name), {sizeof...(Inputs)}, [function](const Operands& given) {
      return [&]<std::size_t... i>(std::index_sequence<i...>) {
        return Values{function(given.inputs[i]...)};
      }(std::index_sequence_for<Inputs...>());
    });
  }(std::function(lambda));
}

// These are for the body of a fused function.

/// The results of an operation over the row. All folds of a function run over the same axes, which one may
/// name.
Values folds(const Operation& operation, const Values& elements, const std::optional<Axes>& axes = {},
             Where where = Where::current());
/// The same for an operation of one input and one result.
Value fold(const Operation& operation, const Value& element, const std::optional<Axes>& axes = {},
           Where where = Where::current());

/// The result of an operation over the values of all rows. It can only be given as an output, which is 0-d.
Value across_rows(const Operation& operation, const Values& elements, Where where = Where::current());

/// A row in which the condition fails is a deferred error. The message is a string literal, with a {} for
/// each of up to three integers. These and the condition may not vary along the row.
void require(const Value& condition, const char* message, const Values& integers = {},
             Where where = Where::current());

/// The function with its saved outputs too, which make its derivative faster.
Operation saving(const Operation& function);

/// Takes a fused function's inputs, then a gradient for each of its outputs, and the same scalars. A saved
/// output is given back as it is, in place of a gradient. Gives the gradient of each input but the constants.
/// Its name ends in "_backward". A plain reduction counts as the fused function that gives its values, so
/// their gradients keep the reduced axes, and the default is the last axis.
Operation derivative(const Operation& function);

}  // namespace cubefold
