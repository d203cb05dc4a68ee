// Selection by one unit with wide lines, which is what a CPU has. Internal.
#pragma once

#include <cubefold/reduce/routines/select/ranked_row.h>

namespace cubefold::topk {

/// Keeps the best keys of some items, in the order in which they came. That order settles ties, so only
/// scores are compared, a line at a time.
class ThresholdSelect {
 public:
  explicit ThresholdSelect(const Ranking& io);

  KeyArray keys() const { return KeyArray(StateArray{{scores_, ranks_}}); }

  /// Finds a score that k of a whole sequence reach. Unless there are ties, not many more do.
  void guess_floor(const Items& items) const;
  /// Keeps the best k and up to `spare` more, of items that come in the order of their positions. At least k
  /// must reach the floor, which the guess or the skim before has left.
  void keep(const Items& items, int spare) const;
  /// Stores at each place of `order` the number of the key that belongs there, by comparing each with all.
  void rank(const Buffer& order) const;

 private:
  /// At least k scores reach `low`, and `above` of them, fewer than k, are greater than `high`.
  struct Bracket {
    Value low, high, above;
  };
  Value count() const { return count_.get(); }
  Bracket bisect(const Value& enough) const;
  Value fold_scores(const Value& identity, const std::function<Value(const Value&, const Value&)>& join,
                    const std::function<Value(const Value&)>& lift) const;
  void take(const Items& items, const Value& position, const Value& bar) const;
  void keep_best() const;

  const Ranking& io_;
  Value k_;
  Type type_;
  std::uint64_t step_;  // between one score and the next
  Buffer scores_, ranks_, line_;
  Variable count_, floor_;
};

}  // namespace cubefold::topk
