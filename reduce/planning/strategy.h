// How a plan is chosen, and which plans may take its place. Internal.
#pragma once

#include <cubefold/autotune/tuner.h>
#include <cubefold/reduce/planning/plan.h>

namespace cubefold {

/// Options::strategy, parsed.
struct Strategy {
  /// Throws Invalid.
  explicit Strategy(const Options& options);

  bool tunes() const { return kind == Kind::Autotune || kind == Kind::Fastest; }
  bool is_wide() const { return named && named->wide; }

  enum class Kind : std::uint8_t { Autotune, Fastest, Inferred, Named };
  Kind kind = Kind::Autotune;
  std::optional<Plan> named;
  bool allows_atomics;
};

/// A strategy applied to one problem, device and alignment.
class Choice {
 public:
  /// Keeps references to both. Throws Unsupported if the caller named a plan that breaks batch invariance.
  Choice(const Strategy& strategy, const Context& context);

  const Context& context() const { return context_; }
  /// Whether all the candidates must give the bits of the first.
  bool keeps_bits() const { return keeps_bits_; }
  /// Whether that takes the same order.
  bool keeps_order() const { return keeps_bits_ && context_.problem.signature->depends_on_order(); }
  /// Equal for the requests that share a record.
  TuningKey key() const;

  /// The plans for a tuner to time: the inferred one, and then the most promising.
  std::vector<Plan> candidates(std::size_t most) const;
  /// The record's winner, if there is one that may serve, and else the inferred or the named plan.
  Plan plan(const Record* record) const;
  /// The same for what is on record now, if the strategy heeds that.
  Plan plan() const;

 private:
  const Strategy& strategy_;
  const Context& context_;
  Plan first_;
  bool may_add_atomically_, keeps_bits_;
};

}  // namespace cubefold
