#include <cubefold/ir/fail.h>
#include <cubefold/reduce/planning/plan.h>

#include <algorithm>
#include <charconv>

namespace cubefold {
namespace {

constexpr std::array<std::string_view, 4> lines_names{"parallel", "perpendicular", "packedrows",
                                                      "packedcolumns"};

}  // namespace

Schedule Plan::schedule(const Context& context) const {
  const Target& target = context.device.target;
  if (const char* reason = objection(context.problem, target))
    unsupported("{} cannot run the plan {} here: {}", target.name, name(target), reason);
  Schedule schedule = held_->schedule(context);
  if (schedule.plan.empty()) schedule.plan = name(target);
  return schedule;
}

std::string_view name_of(Lines lines) { return lines_names.at(static_cast<std::size_t>(lines)); }

bool PlanWords::take(std::string_view word) {
  if (word.empty() || rest_.substr(0, rest_.find('-', word.size())) != word) return false;
  rest_.remove_prefix(std::min(word.size() + 1, rest_.size()));
  return true;
}

std::size_t PlanWords::one_of(std::span<const std::string_view> words) {
  const auto found = std::ranges::find_if(words, [&](std::string_view word) { return take(word); });
  if (found == words.end()) refuse();
  return found - words.begin();
}

Lines PlanWords::lines() { return static_cast<Lines>(one_of(lines_names)); }

int PlanWords::size(std::string_view prefix, std::optional<int> otherwise) {
  const std::string_view word = rest_.substr(0, rest_.find('-'));
  const char* end = word.data() + word.size();
  int number = 0;
  if (!word.starts_with(prefix) || std::from_chars(word.data() + prefix.size(), end, number).ptr != end ||
      number < 1) {
    if (otherwise) return *otherwise;
    refuse();
  }
  take(word);
  return number;
}

void PlanWords::refuse() const {
  invalid(
      "unknown strategy '{}': use autotune, inferred, fastest, a plan's name as `cubefold tune` prints it, "
      "or "
      "one-shot[-or-chained]:N with a positive number of cubes",
      name_);
}

}  // namespace cubefold
