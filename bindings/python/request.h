// What a call asks of the library, and the arrays that it gives. None of this needs data or a device.
#pragma once

#include "call.h"

namespace cubefold::python {

Options options_of(const Call& call);
Operation operation_of(const Call& call);

/// Leave the outputs empty unless the caller gave them.
Request request_of(const Call& call, std::vector<TensorSpec> inputs, std::vector<TensorSpec> outputs = {});

/// The specs of the arrays that the call gives, from the outputs that its request has by default.
std::vector<TensorSpec> result_specs(const Call& call, const Request& request,
                                     std::vector<TensorSpec> outputs);

/// Whether a result of that type must have it, in a library that narrows types as it likes.
bool is_binding(Type type, const Call& call, const Request& request);

}  // namespace cubefold::python
