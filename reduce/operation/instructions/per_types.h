#pragma once

#include <cubefold/reduce/instruction.h>
#include <cubefold/runtime/mutex.h>

#include <map>
#include <memory>

namespace cubefold {

/// Serves `for_types` of an instruction whose functions all need to know the types. Internal.
class PerTypes {
 public:
  /// Makes a T of the arguments and the types, the first time that these are asked for.
  template <class T, class... Args>
  const Instruction& get(Types types, const Args&... arguments) const {
    const std::scoped_lock lock(mutex_);
    std::unique_ptr<const Instruction>& known = made_[types];
    if (!known) known = std::make_unique<const T>(arguments..., types);
    return *known;
  }

 private:
  mutable Mutex mutex_;
  mutable std::map<Types, std::unique_ptr<const Instruction>> made_;
};

}  // namespace cubefold
