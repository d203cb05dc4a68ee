#include <cubefold/reduce/routines/select/keys.h>

namespace cubefold::topk {

std::uint64_t Scoring::integer_flip() const {
  return (element_.is_signed() ? top_bit() : 0) ^ (direction_ == Direction::Smallest ? all_bits() : 0);
}

Value Scoring::score(const Value& elements) const {
  const Value bits = cast(type(), element_.is_bool() ? elements : bitcast(unsigned_twin(element_), elements))
                     << spare_bits();
  if (!element_.is_float()) return bits ^ integer_flip();
  // The middle of the range, plus or minus the magnitude.
  const Value negative = bitcast(type(), bitcast(signed_twin(type()), bits) >> (type().element_bits() - 1));
  const Value rising = (bits ^ (negative | top_bit())) - negative;
  return select(is_nan(elements), nan_score(), direction_ == Direction::Largest ? rising : -rising);
}

Value Scoring::element(const Value& score) const {
  const Value rising = direction_ == Direction::Largest ? score : -score;
  const Value bits =
      element_.is_float() ? select(rising < top_bit(), -rising, rising ^ top_bit()) : score ^ integer_flip();
  const Value narrow = cast(unsigned_twin(element_), bits >> spare_bits());
  return element_.is_bool() ? narrow != 0 : bitcast(element_, narrow);
}

Value Scoring::is_ambiguous(const Value& score) const {
  return element_.is_float() ? score == top_bit() || score == nan_score() : constant(boolean, false);
}

Scoring::Gap Scoring::gap_around_zero(const Value& bottom, const Value& top) const {
  if (!element_.is_float()) return {top, constant(type(), 0)};
  const std::uint64_t exponent = highest_bits(element_) << spare_bits();
  const std::uint64_t usual = 10 * (exponent & -exponent);  // ten powers of two
  const Value above = max(top, top_bit() + usual) - usual;
  const Value below = min(bottom, top_bit() - usual) + usual;
  return {above, select(bottom <= top_bit() && top >= top_bit(), above - below, 0)};
}

namespace {

bool fits_one_word(Type score, Type rank) { return score == u32 && rank == u32; }
Value paired(const Key& key) { return concat(std::array{key.rank, key.score}); }

}  // namespace

Value operator>(const Key& a, const Key& b) {
  if (fits_one_word(a.score.type(), a.rank.type())) return bitcast(u64, paired(a)) > bitcast(u64, paired(b));
  return a.score > b.score || (a.score == b.score && a.rank > b.rank);
}

Key select(const Value& condition, const Key& a, const Key& b) {
  return {select(condition, a.score, b.score), select(condition, a.rank, b.rank)};
}

std::vector<Type> KeyArray::layout(Type score, Type rank) {
  return fits_one_word(score, rank) ? std::vector{u32.line(2)} : std::vector{score, rank};
}

KeyArray KeyArray::shared(Type score, Type rank, int length) {
  return KeyArray(StateArray::shared(layout(score, rank), 1, length));
}

Key KeyArray::load(const Value& place) const {
  const State words = words_.load(place);
  return words.size() == 1 ? Key{lane(words[0], 1), lane(words[0], 0)} : Key{words[0], words[1]};
}

void KeyArray::store(const Value& place, const Key& key) const {
  words_.store(place, words_.fields.size() == 1 ? State{paired(key)} : State{key.score, key.rank});
}

}  // namespace cubefold::topk
