// Finds the place that each of some keys in shared memory has in their order. Internal.
#pragma once

#include <cubefold/reduce/blocks/scan.h>
#include <cubefold/reduce/routines/select/ranked_row.h>

namespace cubefold::topk {

/// The whole cube calls each member together, with the keys in view of all. Counts and places are u32.
class KeyRanker {
 public:
  using Visit = std::function<void(const Value& place, const Key& key)>;

  /// It overwrites `order`, which has `order_length` items, and `bins`, which has a u32 for each digit.
  KeyRanker(const Ranking& io, KeyArray keys, const Buffer& order, int order_length, const Buffer& bins);

  /// The most keys for which comparing each with all is the quickest way.
  int few() const { return std::clamp(2 * cube_dim(), 16, 256); }
  /// Some unit visits each key, by that way. It overwrites nothing.
  void place_few(const Value& count, const Visit& visit) const;
  /// The same for any number.
  void place(const Value& count, const Visit& visit) const;

 private:
  /// Maps scores to buckets of equal width, the best first, but for a gap that they all leave out.
  struct Buckets {
    Value top, shift;
    Value gap_top, gap;
    Value of(const Key& key) const {
      return cast(u32, (top - key.score - min(gap_top - min(key.score, gap_top), gap)) >> shift);
    }
  };
  Buckets span_of_scores(const Value& count) const;
  Value fill_buckets(const Value& count, const Buckets& buckets) const;
  void place_in_buckets(const Value& count, const Buckets& buckets, const Visit& visit) const;
  void sort(const Value& count) const;

  const Ranking& io_;
  KeyArray keys_;
  Buffer order_;
  int order_length_;
  Buffer bins_;
  CubeScan scan_;
  Buffer bounds_;
  Buffer crowding_;
};

}  // namespace cubefold::topk
