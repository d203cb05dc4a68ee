// How a plan is chosen. Internal.
#pragma once

#include <cubefold/autotune/record.h>
#include <cubefold/reduce/planning/plan.h>

namespace cubefold {

/// Options::strategy, parsed.
class Strategy {
 public:
  /// Throws Invalid.
  explicit Strategy(const Options& options);

  bool tunes() const { return tunes_; }
  /// Whether the caller chose the plan, which may then be unable to serve.
  bool is_forced() const { return named_.has_value(); }
  bool is_wide() const { return named_ && named_->wide; }

  /// The key's record, if the strategy heeds one and there is one.
  std::shared_ptr<const Record> find_record(const Context& context) const;
  /// The plan, with no timing. That is the record's winner if it can serve.
  Plan choose(const Context& context, const Record* record) const;

 private:
  bool tunes_;
  std::optional<Plan> named_;
  bool allow_atomics_;
};

}  // namespace cubefold
