#include <cubefold/ir/fail.h>
#include <cubefold/reduce/planning/family.h>
#include <cubefold/reduce/planning/strategy.h>
#include <cubefold/reduce/planning/tuning_key.h>
#include <cubefold/runtime/environment.h>

#include <charconv>

namespace cubefold {
namespace {

int parse_cubes(std::string_view strategy) {
  const char* end = strategy.data() + strategy.size();
  int cubes = 0;
  if (std::from_chars(strategy.data() + strategy.find(':') + 1, end, cubes).ptr != end || cubes < 1) {
    invalid("strategy '{}' needs a positive number of cubes after the colon", strategy);
  }
  return cubes;
}

}  // namespace

Strategy::Strategy(const Options& options) : allow_atomics_(options.allow_atomics) {
  const std::string text = options.strategy.empty() ? environment("CUBEFOLD_STRATEGY") : options.strategy;
  if (text.empty() || text == "autotune") return;
  if (text == "inferred") {
    kind_ = Kind::Inferred;
  } else if (text.starts_with("one-shot:") || text.starts_with("one-shot-or-chained:")) {
    kind_ = text.starts_with("one-shot:") ? Kind::OneShot : Kind::OneShotOrChained;
    cubes_ = parse_cubes(text);
  } else {
    kind_ = Kind::Named;
    named_ = parse_plan(text);
  }
}

std::shared_ptr<const Record> Strategy::find_record(const Context& context) const {
  return tunes() ? cubefold::find_record(context.device, tuning_key(context, allow_atomics_)) : nullptr;
}

Plan Strategy::choose(const Context& context, const Record* record) const {
  if (named_) return *named_;
  if (record != nullptr && !record->winner.empty()) {
    if (Plan winner = parse_plan(record->winner); winner.serves(context)) return winner;
  }
  Plan inferred = candidates(context).front();
  if (!is_forced()) return inferred;

  const std::optional<Plan> atomic = inferred.shared_among(cubes_, true);
  if (!atomic) unsupported("only a sum can be added up by atomics");
  return kind_ == Kind::OneShot || atomic->serves(context) ? *atomic : *inferred.shared_among(cubes_, false);
}

}  // namespace cubefold
