#include <cubefold/ir/fail.h>
#include <cubefold/ir/type.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>

namespace cubefold {
namespace {

static_assert(std::ranges::is_sorted(element_formats, {}, &ElementFormat::element) &&
                  element_formats.size() == static_cast<std::size_t>(element_formats.back().element) + 1,
              "the table lists every element, in order");

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The bits of a float that is narrower than f32, which C++20 has no type for.
class NarrowFloat {
 public:
  explicit NarrowFloat(Type type)
      : fraction_bits_(type.format().fraction_bits),
        min_exponent_(1 - type.format().bias()),
        has_infinity_(type.format().has_infinity),
        sign_((bit_mask(type) >> 1) + 1),
        highest_(has_infinity_ ? (sign_ - 1) >> fraction_bits_ << fraction_bits_ : sign_ - 2) {}

  std::uint64_t encode(double value) const {
    const std::uint64_t sign = std::signbit(value) ? sign_ : 0;
    if (std::isnan(value)) return sign | (highest_ + (has_infinity_ ? 1U << (fraction_bits_ - 1) : 1));
    if (std::isinf(value)) return sign | highest_;
    const int exponent = std::max(std::ilogb(value), min_exponent_);
    const double steps = std::nearbyint(std::ldexp(std::fabs(value), fraction_bits_ - exponent));
    // The leading one of `steps` carries into the exponent field, which is what sets denormals apart.
    const auto bits = (static_cast<std::uint64_t>(exponent - min_exponent_) << fraction_bits_) +
                      static_cast<std::uint64_t>(steps);
    return sign | std::min(bits, highest_);
  }

  double decode(std::uint64_t bits) const {
    const double sign = (bits & sign_) != 0 ? -1 : 1;
    const std::uint64_t magnitude = bits & (sign_ - 1);
    if (magnitude > highest_) return std::copysign(std::numeric_limits<double>::quiet_NaN(), sign);
    if (magnitude == highest_ && has_infinity_) return sign * infinity;
    const std::uint64_t binade = std::max<std::uint64_t>(magnitude >> fraction_bits_, 1) - 1;
    const auto steps = static_cast<double>(magnitude - (binade << fraction_bits_));
    return sign * std::ldexp(steps, static_cast<int>(binade) + min_exponent_ - fraction_bits_);
  }

 private:
  int fraction_bits_;
  int min_exponent_;
  bool has_infinity_;
  std::uint64_t sign_;
  std::uint64_t highest_;  // every magnitude above it is NaN
};

std::uint64_t encode_integer(Type type, double value) {
  if (std::isnan(value)) return 0;
  if (value <= decode(type, lowest_bits(type))) return lowest_bits(type);
  if (value >= decode(type, highest_bits(type))) return highest_bits(type);
  if (type.is_unsigned()) return static_cast<std::uint64_t>(value);
  return static_cast<std::uint64_t>(static_cast<std::int64_t>(value)) & bit_mask(type);
}

Type integer_twin(Element narrowest, Type type) {
  const int doublings = std::countr_zero(static_cast<unsigned>(type.element_bytes()));
  return {static_cast<Element>(static_cast<int>(narrowest) + doublings), type.lanes};
}

}  // namespace

Type unsigned_twin(Type type) { return integer_twin(Element::U8, type); }
Type signed_twin(Type type) { return integer_twin(Element::I8, type); }

std::string to_string(Type type) {
  const std::string_view name = type.format().name;
  return type.lanes == 1 ? std::string(name) : fmt::format("{}x{}", name, type.lanes);
}

Type parse_type(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const std::size_t cross = lower.find('x');
  const auto* format =
      std::ranges::find(element_formats, std::string_view(lower).substr(0, cross), &ElementFormat::name);
  if (format == element_formats.end())
    invalid("unknown type '{}': use one of {}", text, fmt::join(tensor_types, " "));
  Type type{format->element};
  if (cross == std::string::npos) return type;
  const char* end = lower.data() + lower.size();
  const auto parsed = std::from_chars(lower.data() + cross + 1, end, type.lanes);
  if (parsed.ec != std::errc{} || parsed.ptr != end || type.lanes < 1 || type.lanes > max_lanes) {
    invalid("bad type '{}': a line has 1 to {} lanes", text, max_lanes);
  }
  return type;
}

std::uint64_t encode(Type type, double value) {
  refuse_complex(type);
  if (type.is_bool()) return value != 0 ? 1 : 0;
  if (type.is_integer()) return encode_integer(type, value);
  if (type.element == Element::F64) return std::bit_cast<std::uint64_t>(value);
  if (type.element == Element::F32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return NarrowFloat(type).encode(type.is_fp8() ? static_cast<float>(value) : value);
}

double decode(Type type, std::uint64_t bits) {
  refuse_complex(type);
  if (type.is_bool()) return bits != 0 ? 1 : 0;
  if (type.element == Element::F64) return std::bit_cast<double>(bits);
  if (type.element == Element::F32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (type.is_float()) return NarrowFloat(type).decode(bits);
  if (type.is_unsigned()) return static_cast<double>(bits);
  const int spare = 64 - type.element_bits();
  return static_cast<double>(static_cast<std::int64_t>(bits << spare) >> spare);
}

std::uint64_t bit_mask(Type type) {
  refuse_complex(type);
  return type.is_bool() ? 1 : ~0ULL >> (64 - type.element_bits());
}

void refuse_complex(Type type) {
  if (type.is_complex()) invalid("{} is a type of tensors alone: use two values of {}", type, type.part());
}

std::uint64_t lowest_bits(Type type) {
  if (type.is_float()) return encode(type, -infinity);
  return type.is_signed() ? (bit_mask(type) >> 1) + 1 : 0;
}

std::uint64_t highest_bits(Type type) {
  if (type.is_float()) return encode(type, infinity);
  return type.is_signed() ? bit_mask(type) >> 1 : bit_mask(type);
}

}  // namespace cubefold
