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

  bool tunes() const { return kind_ == Kind::Autotune; }
  /// Whether the caller chose the plan, which may then be unable to serve.
  bool is_forced() const { return kind_ != Kind::Autotune && kind_ != Kind::Inferred; }
  bool is_wide() const { return named_ && named_->wide; }

  /// The key's record, if the strategy heeds one and there is one.
  std::shared_ptr<const Record> find_record(const Context& context) const;
  /// The plan, with no timing. That is the record's winner if it can serve.
  Plan choose(const Context& context, const Record* record) const;

 private:
  enum class Kind : std::uint8_t { Autotune, Inferred, Named, OneShot, OneShotOrChained };

  Kind kind_ = Kind::Autotune;
  std::optional<Plan> named_;
  int cubes_ = 0;  // of a one-shot
  bool allow_atomics_;
};

}  // namespace cubefold
