#include <cubefold/ir/fail.h>
#include <cubefold/reduce/planning/plan.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace cubefold {
namespace {

constexpr std::array<std::string_view, 4> owner_names{"unit", "group", "plane", "cube"};
constexpr std::array<std::string_view, 4> lines_names{"parallel", "perpendicular", "packedrows",
                                                      "packedcolumns"};
constexpr std::array<std::string_view, 4> merge_names{"", "chained", "last", "atomic"};
constexpr std::array<std::string_view, 5> routine_names{"", "tournament", "select", "radix", "segments"};
/// The sizes that each routine's name gives, by their letters.
constexpr std::array<std::string_view, routine_names.size()> routine_sizes{"tcvu", "cv", "cvug", "cvus",
                                                                           "tcvugrs"};

/// Those that a name gives only if they are above 1.
std::string_view optional_sizes(Routine routine) { return routine == Routine::Dense ? "gr" : ""; }

bool names_lines(Routine routine) { return routine == Routine::Dense || routine == Routine::Segments; }

template <class AnyPlan>
auto& size_of(AnyPlan& plan, char letter) {
  const std::array sizes{&plan.team,  &plan.cube, &plan.line, &plan.loads,
                         &plan.group, &plan.run,  &plan.cubes};
  return *sizes.at(std::string_view("tcvugrs").find(letter));
}

template <class Enum, std::size_t size>
std::string_view word_for(const std::array<std::string_view, size>& words, Enum value) {
  return words.at(static_cast<std::size_t>(value));
}

std::string_view owner_name(const Plan& plan, int plane_dim) {
  if (plan.team == 1) return "unit";
  if (plan.team < plane_dim && plan.team < plan.cube) return "group";
  return plan.team == plane_dim && is_parallel(plan.lines) ? "plane" : "cube";
}

/// Reads the words of a name, between its hyphens.
class Words {
 public:
  explicit Words(std::string_view name) : name_(name), rest_(name) {}

  bool at_end() const { return rest_.empty() && !name_.ends_with('-'); }
  std::string_view peek() const { return rest_.substr(0, rest_.find('-')); }

  template <std::size_t size>
  std::size_t one_of(const std::array<std::string_view, size>& names) {
    const std::string_view word = next();
    const auto* found = std::ranges::find(names, word);
    if (word.empty() || found == names.end()) refuse();
    return found - names.begin();
  }

  int number_after(char letter) {
    const std::string_view word = next();
    const char* end = word.data() + word.size();
    int number = 0;
    if (!word.starts_with(letter) || std::from_chars(word.data() + 1, end, number).ptr != end || number < 1)
      refuse();
    return number;
  }

  [[noreturn]] void refuse() const {
    invalid("unknown strategy '{}': use autotune, inferred, or a plan's name as `cubefold tune` prints it",
            name_);
  }

 private:
  std::string_view next() {
    const std::string_view word = peek();
    rest_.remove_prefix(std::min(word.size() + 1, rest_.size()));
    return word;
  }

  std::string_view name_;
  std::string_view rest_;
};

}  // namespace

std::string plan_name(const Plan& plan, const Target& target) {
  std::string name(plan.routine == Routine::Dense ? owner_name(plan, target.plane_dim)
                                                  : word_for(routine_names, plan.routine));
  if (names_lines(plan.routine)) name += fmt::format("-{}", word_for(lines_names, plan.lines));
  for (const char letter : word_for(routine_sizes, plan.routine))
    name += fmt::format("-{}{}", letter, size_of(plan, letter));
  for (const char letter : optional_sizes(plan.routine)) {
    if (size_of(plan, letter) > 1) name += fmt::format("-{}{}", letter, size_of(plan, letter));
  }
  if (plan.merge != Merge::None)
    name += fmt::format("-s{}-{}", plan.cubes, word_for(merge_names, plan.merge));
  return plan.wide ? name + "-wide" : name;
}

Plan parse_plan(std::string_view name) {
  Words words(name);
  Plan plan;
  if (std::ranges::count(owner_names, words.peek()) > 0) {
    words.one_of(owner_names);
  } else {
    plan.routine = static_cast<Routine>(words.one_of(routine_names));
  }
  if (names_lines(plan.routine)) plan.lines = static_cast<Lines>(words.one_of(lines_names));
  for (const char letter : word_for(routine_sizes, plan.routine))
    size_of(plan, letter) = words.number_after(letter);
  for (const char letter : optional_sizes(plan.routine)) {
    if (words.peek().starts_with(letter)) size_of(plan, letter) = words.number_after(letter);
  }
  if (plan.routine == Routine::Dense && words.peek().starts_with('s')) {
    plan.cubes = words.number_after('s');
    plan.merge = static_cast<Merge>(words.one_of(merge_names));
  }
  if (!words.at_end()) plan.wide = words.one_of(std::to_array<std::string_view>({"wide"})) == 0;
  if (!words.at_end()) words.refuse();
  return plan;
}

}  // namespace cubefold
