// Radix selection: histograms of one digit after another narrow down where the k-th best key lies. Internal.
#pragma once

#include <cubefold/reduce/blocks/scan.h>
#include <cubefold/reduce/routines/select/ranked_row.h>

namespace cubefold::topk {

/// How far a selection has come. Every key that is not below `cut` survives: there are `above` + `level` of
/// them, at least k, and `level` of them agree with the cut in all the digits counted so far.
struct Progress {
  Key cut;
  Value above, level;

  State as_state() const { return {cut.score, cut.rank, above, level}; }
  static Progress from_state(const State& s) { return {{s[0], s[1]}, s[2], s[3]}; }
};

/// The whole cube calls each member together.
class RadixSelect {
 public:
  explicit RadixSelect(const Ranking& io);

  int bins() const { return 1 << io_.b.digit_bits; }
  const Buffer& histogram() const { return histogram_; }

  /// A score that at least k of the items reach, found in one cheap pass: in each of some planes, the best
  /// of a few units. For shuffled data not many more reach it.
  Value guess_floor(const Items& items) const;

  /// Nothing ruled out among `count` keys.
  Progress start(const Value& count) const;

  /// The same where `reaching` of the items, at least k, reach a floor. If that turns out to be the k-th best
  /// score, as it is in a flood of ties, only the rank's digits are left to count.
  struct Start {
    Progress progress;
    Value pass;
  };
  Start start(const Items& items, const Value& floor, const Value& reaching) const;

  /// Fills the histogram with digit `pass` of the keys that are level with the cut.
  void count(const Items& items, const Value& pass, const Key& cut) const;
  Value counted(const Value& bin) const { return io_.number(histogram_.load(bin)); }
  /// Fixes that digit of the cut, from a histogram of a sequence of `size`.
  Progress narrow(const Progress& progress, const Value& pass, const Value& size,
                  const std::function<Value(const Value& bin)>& histogram) const;

  /// Stores the keys that are not below the cut, in any order, at `base` plus places that `counter` deals out
  /// below `room`. The counter goes on counting past it. A whole plane calls it together.
  struct Destination {
    KeyArray keys;
    Value base, room;
    std::function<Value(const Value& places)> counter;
  };
  void collect(const Items& items, const Key& cut, const Destination& to) const;

 private:
  struct Candidate {
    Key key;
    Value valid;
  };
  void each_tile(const Items& items, const std::function<void(const std::vector<Candidate>&)>& visit) const;

  const Ranking& io_;
  Buffer histogram_;
  CubeScan scan_;
  Buffer verdict_;
  Buffer floors_;
};

/// Digits in a key whose sequence has `size` elements.
int digit_count(Type element, std::int64_t size, int digit_bits);

}  // namespace cubefold::topk
