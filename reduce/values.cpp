#include <cubefold/ir/fail.h>
#include <cubefold/ir/tracer.h>
#include <cubefold/reduce/values.h>

namespace cubefold {

std::int64_t Values::checked(const Position& position) const {
  if (position.number < 0 || position.number >= std::ssize(*this))
    mistake(position.where, fmt::format("there is no [{}] among {} value(s)", position.number, size()));
  return position.number;
}

}  // namespace cubefold
