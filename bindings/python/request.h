// What a call asks of the library, and the arrays that it gives. None of this needs data or a device.
#pragma once

#include <cubefold/reduce/reduce.h>

namespace cubefold::python {

enum class Step : std::uint8_t { Whole, ToStates, MergeStates, FinishStates, Lift, Finish };

/// The Call of _call.py, parsed.
struct Call {
  std::string name;
  OperationParameters parameters;
  Options options;  ///< Its output_type is that of the indices, for an operation that gives nothing else.
  Step step = Step::Whole;
  std::optional<Type> elements;  ///< The type that states were made from.
  bool keepdims = false;
  std::vector<std::size_t> dropped;  ///< The outputs of a fused function that lack the reduced axes.
  bool validate = false;
  bool include_initial = false;  ///< For a forward, inclusive scan with one result.
  bool counts_groups = false;    ///< Grouped keys have no size but that which their offsets tell.
  std::string fingerprint = {};  ///< As fingerprint_of gives it.
};

/// Bytes that tell apart calls which are prepared differently. The values of scalars make no difference.
std::string fingerprint_of(const Call& call);

Operation operation_of(const Call& call);

/// Leave the outputs empty unless the caller gave them.
Request request_of(const Call& call, std::vector<TensorSpec> inputs, std::vector<TensorSpec> outputs = {});

/// The specs of the arrays that the call gives, from the outputs that its request has by default.
std::vector<TensorSpec> result_specs(const Call& call, const Request& request,
                                     std::vector<TensorSpec> outputs);

/// Whether a result of that type must have it, in a library that narrows types as it likes.
bool is_binding(Type type, const Call& call, const Request& request);

}  // namespace cubefold::python
