#include <cubefold/ir/fail.h>
#include <cubefold/ir/tracer.h>
#include <cubefold/reduce/values.h>

#include <span>

namespace cubefold {

Values Values::part(std::size_t first, std::size_t count) const {
  const auto taken = std::span(*this).subspan(first, count);
  return {taken.begin(), taken.end()};
}

std::vector<Type> Values::types() const {
  std::vector<Type> types;
  for (const Value& value : *this) types.push_back(value.type());
  return types;
}

Values joined(Values a, const Values& b) {
  a.append(b);
  return a;
}

std::int64_t Values::checked(const Position& position) const {
  if (position.number < 0 || position.number >= std::ssize(*this))
    mistake(position.where, fmt::format("there is no [{}] among {} value(s)", position.number, size()));
  return position.number;
}

}  // namespace cubefold
