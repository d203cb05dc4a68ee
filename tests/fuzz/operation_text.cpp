// Text that parses gives an operation, which at any types is traced or refused with an Error.
#include <cubefold/reduce/problem/plain_request.h>
#include <cubefold/reduce/problem/problem.h>
#include <cubefold/reduce/text.h>

#include "fuzz.h"

namespace cubefold::test {
namespace {

/// Makes the operation's signature. Its inputs take turns to have the two types.
void trace_at(const Operation& operation, Type first, Type second) {
  Request request{operation, {}};
  for (std::size_t i = 0; i < operation.inputs(); ++i)
    request.inputs.push_back({i % 2 == 0 ? first : second, {2, 3}});
  try {
    const Problem problem(PlainRequest(request).request);
  } catch (const Error& error) {
    require(error.code() == ErrorCode::Invalid || error.code() == ErrorCode::Unsupported, error.what());
  }
}

}  // namespace

void fuzz(std::string_view input) {
  const std::optional<Operation> operation = unless_refused([&] { return parse_operation(input); });
  if (!operation) return;
  for (const auto& [first, second] : {std::pair(f32, f32), {i8, u64}, {boolean, f8e4m3}})
    trace_at(*operation, first, second);
  if (const auto backward = unless_refused([&] { return derivative(*operation); }))
    trace_at(*backward, bf16, f64);
}

}  // namespace cubefold::test
