// Keeps each built-in operation, so that asking for it again gives a warm call. Internal.
#pragma once

#include <cubefold/reduce/operations.h>
#include <cubefold/reduce/toolkit.h>
#include <cubefold/runtime/lru.h>

#include <tuple>

namespace cubefold {

/// The operation that a lambda makes, made once.
template <class Make>
const Operation& kept(Make make) {
  static const Operation operation = make();
  return operation;
}

/// The one operation of type T with these arguments.
template <class T, auto... arguments>
const Operation& the_operation() {
  return kept([] { return make_operation<T>(arguments...); });
}

/// The same for arguments known only at run time, so that asking twice gives a warm call.
template <class T, class... Args>
Operation operation_with(const Args&... arguments) {
  static Lru<std::tuple<Args...>, Operation> made(1024);
  return made.get({arguments...}, [&] { return make_operation<T>(arguments...); });
}

}  // namespace cubefold
