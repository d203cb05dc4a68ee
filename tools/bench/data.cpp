#include "bench/data.h"

#include "bench/random.h"
#include "reference/threads.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

namespace cubefold::bench {
namespace {

/// By the Box-Muller transform.
float standard_normal(std::uint64_t bits) {
  const float turns = static_cast<float>(bits & 0xFFFF'FFFF) * 0x1p-32F;
  return std::sqrt(-2 * std::log(uniform(bits))) * std::cos(2 * std::numbers::pi_v<float> * turns);
}

std::uint64_t random_element(Type type, std::uint64_t bits, std::size_t input) {
  if (type.is_bool()) return bits % (input == 0 ? 100'000 : 2) == 0 ? 1 : 0;
  if (type.is_integer()) return bits % 120;
  if (type == f32) return std::bit_cast<std::uint32_t>(standard_normal(bits));
  return encode(type, standard_normal(bits));
}

/// Lays a pattern over random elements.
class Painter {
 public:
  Painter(Type type, const Data& data)
      : type_(type),
        data_(data),
        low_(type.is_float() ? encode(type, 1) : 0),
        high_(type.is_float() ? encode(type, 60'000) : highest_bits(type)),
        least_(lowest_bits(type)),
        nan_(type.is_float() ? encode(type, NAN) : high_),
        sign_(type.is_float() ? std::uint64_t{1} << (type.element_bits() - 1) : 0),
        cluster_(type.is_bool() ? 1 : (type.bytes() < 4 ? 7 : 255)) {}

  template <class Draw>
  std::uint64_t element(std::int64_t i, std::uint64_t bits, const Draw& random) const {
    switch (data_.pattern) {
      case Pattern::Random: break;
      case Pattern::Ascending: return ramp(i % data_.period, data_.period);
      case Pattern::Descending: return ramp(data_.period - 1 - i % data_.period, data_.period);
      case Pattern::Constant: return low_;
      case Pattern::TwoValued: return bits % 2 == 0 ? low_ : high_;
      case Pattern::Periodic: return ramp(i / data_.stride % 128, 128);
      case Pattern::Clustered: return low_ + (bits & cluster_);
      case Pattern::Masked: return random_bits(bits) % 1024 == 0 ? random(bits) : least_;
      case Pattern::Nans: return random_bits(bits) % 8 == 0 ? nan_ | (bits & sign_) : random(bits);
      case Pattern::Fractions: return encode(type_, uniform(bits));
    }
    return random(bits);
  }

 private:
  /// It rises evenly in bits, not in value, so that 2^26 elements of f32 all differ.
  std::uint64_t ramp(std::int64_t step, std::int64_t steps) const {
    const double fraction = static_cast<double>(step) / static_cast<double>(steps);
    return low_ + static_cast<std::uint64_t>(fraction * (static_cast<double>(high_ - low_) + 1));
  }

  Type type_;
  Data data_;
  std::uint64_t low_, high_, least_, nan_, sign_, cluster_;
};

template <class Word>
void generate_words(Type type, std::int64_t count, Word* words, std::size_t input, const Data& data) {
  // A narrow float has few values, and drawing them from a large sample saves rounding each in software.
  constexpr std::int64_t sample_size = 1 << 20;
  std::vector<Word> sample(type.is_float() && sizeof(Word) <= 2 && count > 0 ? sample_size : 0);
  const auto fill = [&](std::int64_t size, Word* to, const Painter& painter, const auto& random) {
    reference::Threads(size).for_ranges(size, 1 << 16, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i)
        to[i] = static_cast<Word>(painter.element(i, random_bits((input << 48) + i), random));
    });
  };
  const auto compute = [&](std::uint64_t bits) { return random_element(type, bits, input); };
  if (sample.empty()) return fill(count, words, {type, data}, compute);
  fill(sample_size, sample.data(), {type, {}}, compute);
  fill(count, words, {type, data}, [&](std::uint64_t bits) { return sample[bits % sample_size]; });
}

}  // namespace

std::optional<Pattern> find_pattern(std::string_view name) {
  constexpr std::array<std::string_view, 10> names{"random",     "ascending", "descending", "constant",
                                                   "two-valued", "periodic",  "clustered",  "masked",
                                                   "nans",       "fractions"};
  const auto* found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional(static_cast<Pattern>(found - names.begin()));
}

void generate(Type type, std::int64_t count, std::byte* elements, std::size_t input, const Data& data) {
  switch (type.bytes()) {
    case 1: return generate_words(type, count, reinterpret_cast<std::uint8_t*>(elements), input, data);
    case 2: return generate_words(type, count, reinterpret_cast<std::uint16_t*>(elements), input, data);
    case 4: return generate_words(type, count, reinterpret_cast<std::uint32_t*>(elements), input, data);
    default: return generate_words(type, count, reinterpret_cast<std::uint64_t*>(elements), input, data);
  }
}

}  // namespace cubefold::bench
