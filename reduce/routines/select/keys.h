// Top-k's order as unsigned integers. No two keys of a row are equal, so ties need no special case. Internal.
#pragma once

#include <cubefold/reduce/blocks/state_array.h>
#include <cubefold/reduce/instruction.h>

namespace cubefold::topk {

/// Maps elements to scores: the better the element, the greater its score. -0 scores as +0, all NaNs score
/// alike, and no float scores 0.
class Scoring {
 public:
  Scoring(Type element, Direction direction) : element_(element), direction_(direction) {}

  Type element_type() const { return element_; }
  /// u32 or u64. A narrower element's score stands in the upper bits, with zeros below.
  Type type() const { return element_.bytes() == 8 ? u64 : u32; }
  int spare_bits() const { return type().element_bits() - element_.element_bits(); }

  Value score(const Value& elements) const;
  /// The element that has a score, unless that is ambiguous, as it is for zeros and NaNs.
  Value element(const Value& score) const;
  Value is_ambiguous(const Value& score) const;

  /// Most scores between a negative float's and a positive one's are of magnitudes far below both, which data
  /// seldom has. There is no such gap among integers, or floats of one sign.
  struct Gap {
    Value top, size;
  };
  Gap gap_around_zero(const Value& bottom, const Value& top) const;

 private:
  std::uint64_t top_bit() const { return std::uint64_t{1} << (type().element_bits() - 1); }
  std::uint64_t all_bits() const { return bit_mask(type()) >> spare_bits() << spare_bits(); }
  std::uint64_t nan_score() const {
    return direction_ == Direction::Largest ? all_bits() : all_bits() & -all_bits();
  }
  std::uint64_t integer_flip() const;

  Type element_;
  Direction direction_;
};

struct Key {
  Value score;
  Value rank;  ///< The last position less the element's, so that the earlier of two equals is the greater.
};

Value operator>(const Key& a, const Key& b);
Key select(const Value& condition, const Key& a, const Key& b);

/// Keys in shared or global memory.
class KeyArray {
 public:
  /// The item types of the one or two buffers that hold such keys.
  static std::vector<Type> layout(Type score, Type rank);
  static KeyArray shared(Type score, Type rank, int length);
  explicit KeyArray(StateArray words) : words_(std::move(words)) {}

  Key load(const Value& place) const;
  void store(const Value& place, const Key& key) const;

 private:
  StateArray words_;
};

}  // namespace cubefold::topk
