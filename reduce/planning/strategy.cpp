#include <cubefold/reduce/planning/family.h>
#include <cubefold/reduce/planning/strategy.h>
#include <cubefold/reduce/planning/tuning.h>
#include <cubefold/runtime/environment.h>

namespace cubefold {

Strategy::Strategy(const Options& options) : allow_atomics_(options.allow_atomics) {
  const std::string text = options.strategy.empty() ? environment("CUBEFOLD_STRATEGY") : options.strategy;
  tunes_ = text.empty() || text == "autotune";
  if (!tunes_ && text != "inferred") named_ = parse_plan(text);
}

std::shared_ptr<const Record> Strategy::find_record(const Context& context) const {
  return tunes() ? cubefold::find_record(context.device, tuning_key(context, allow_atomics_)) : nullptr;
}

Plan Strategy::choose(const Context& context, const Record* record) const {
  if (named_) return *named_;
  if (record != nullptr && !record->winner.empty()) {
    if (Plan winner = parse_plan(record->winner); winner.serves(context)) return winner;
  }
  return candidates(context).front();
}

}  // namespace cubefold
