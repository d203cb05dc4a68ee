#include <cubefold/ir/interpreter/bytes.h>
#include <cubefold/ir/interpreter/lanewise.h>

#include <bit>
#include <cmath>
#include <concepts>
#include <limits>
#include <vector>

namespace cubefold::interpreter {
namespace {

/// A float that is narrower than f32.
template <Element element>
struct Narrow {
  static constexpr Type type{element};
  std::conditional_t<type.is_fp8(), std::uint8_t, std::uint16_t> bits;
};

template <class T>
T widen(T x) {
  return x;
}

template <Element element>
float widen(Narrow<element> x) {
  static const std::vector<float> values = [] {
    std::vector<float> all(1 << Type{element}.element_bits());
    for (std::size_t bits = 0; bits < all.size(); ++bits)
      all[bits] = static_cast<float>(decode(Type{element}, bits));
    return all;
  }();
  return values[x.bits];
}

/// A C++ number as a T, by the rules of Op::Cast.
template <class T, class From>
T convert(From x) {
  if constexpr (std::is_class_v<T>) {
    return {static_cast<decltype(T::bits)>(encode(T::type, static_cast<double>(x)))};
  } else if constexpr (std::integral<T> && std::floating_point<From>) {
    using Limits = std::numeric_limits<T>;
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    if (x >= static_cast<From>(Limits::max())) return Limits::max();
    return std::isnan(x) ? 0 : static_cast<T>(x);
  } else {
    return static_cast<T>(x);
  }
}

/// The loop that applies a function of one, two or three T.
template <class T, class Function>
Lanewise each(Function /*stateless*/) {
  return [](std::byte* result, const std::byte* a, [[maybe_unused]] const std::byte* b,
            [[maybe_unused]] const std::byte* c, std::size_t lanes) {
    for (std::size_t i = 0; i < lanes; ++i) {
      if constexpr (std::invocable<Function, T>) {
        write(result, i, Function{}(read<T>(a, i)));
      } else if constexpr (std::invocable<Function, T, T>) {
        write(result, i, Function{}(read<T>(a, i), read<T>(b, i)));
      } else {
        write(result, i, Function{}(read<T>(a, i), read<T>(b, i), read<T>(c, i)));
      }
    }
  };
}

template <class T>
void select(std::byte* result, const std::byte* condition, const std::byte* a, const std::byte* b,
            std::size_t lanes) {
  for (std::size_t i = 0; i < lanes; ++i) {
    const T yes = read<T>(a, i), no = read<T>(b, i);
    write(result, i, condition[i] != std::byte{0} ? yes : no);
  }
}

/// Operations that are the same on signed and unsigned integers, and so are compiled for the unsigned alone.
template <std::unsigned_integral T>
Lanewise for_bits(Op op) {
  using Wide = std::common_type_t<T, unsigned>;  // or C++ would promote to int, which may not overflow
  switch (op) {
    case Op::Add: return each<T>([](Wide a, Wide b) -> T { return a + b; });
    case Op::Sub: return each<T>([](Wide a, Wide b) -> T { return a - b; });
    case Op::Mul: return each<T>([](Wide a, Wide b) -> T { return a * b; });
    case Op::Neg: return each<T>([](Wide a) -> T { return -a; });
    case Op::And: return each<T>([](T a, T b) -> T { return a & b; });
    case Op::Or: return each<T>([](T a, T b) -> T { return a | b; });
    case Op::Xor: return each<T>([](T a, T b) -> T { return a ^ b; });
    case Op::Not: return each<T>([](T a) -> T { return ~a; });
    case Op::Shl: return each<T>([](Wide a, Wide b) -> T { return a << (b % (8 * sizeof(T))); });
    case Op::CountOnes: return each<T>([](T a) -> T { return std::popcount(a); });
    case Op::LeadingZeros: return each<T>([](T a) -> T { return std::countl_zero(a); });
    case Op::Select: return select<T>;
    default: return nullptr;
  }
}

/// Holds the product of two T. One type cannot serve all: GCC 12 vectorises the upper half of a signed 16-bit
/// product as unsigned if it is computed in 64 bits or more.
template <class T, bool is_signed = std::is_signed_v<T>>
using Product = std::conditional_t<sizeof(T) <= 2, std::conditional_t<is_signed, std::int32_t, std::uint32_t>,
                                   std::conditional_t<is_signed, __int128_t, __uint128_t>>;

template <std::integral T>
T negate(T a) {
  return static_cast<T>(-static_cast<std::uint64_t>(a));
}

template <std::integral T>
Lanewise for_integers(Op op) {
  constexpr bool is_signed = std::is_signed_v<T>;
  constexpr unsigned width = 8 * sizeof(T);
  switch (op) {
    case Op::Div:
      return each<T>([](T a, T b) -> T {
        if (b == 0) return 0;
        return is_signed && b == T(-1) ? negate(a) : a / b;
      });
    case Op::Rem:
      return each<T>([](T a, T b) -> T {
        if (b == 0) return a;
        return is_signed && b == T(-1) ? 0 : a % b;
      });
    case Op::MulHi: return each<T>([](T a, T b) -> T { return Product<T>{a} * b >> width; });
    case Op::Abs: return each<T>([](T a) { return is_signed && a <= 0 ? negate(a) : a; });
    case Op::Min: return each<T>([](T a, T b) { return a < b ? a : b; });
    case Op::Max: return each<T>([](T a, T b) { return a < b ? b : a; });
    case Op::Shr: return each<T>([](T a, T b) -> T { return a >> (b & (width - 1)); });
    default: return for_bits<std::make_unsigned_t<T>>(op);
  }
}

/// The order of Min and Max, where -0 is below +0.
template <std::floating_point T>
bool is_below(T a, T b) {
  return a < b || (a == b && std::signbit(a));
}

template <class T>
Lanewise for_floats(Op op) {
  using Bits = std::conditional_t<sizeof(T) == 2, std::uint16_t,
                                  std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;
  constexpr Bits sign = Bits{1} << (8 * sizeof(T) - 1);
  switch (op) {
    case Op::Add: return each<T>([](T a, T b) { return convert<T>(widen(a) + widen(b)); });
    case Op::Sub: return each<T>([](T a, T b) { return convert<T>(widen(a) - widen(b)); });
    case Op::Mul: return each<T>([](T a, T b) { return convert<T>(widen(a) * widen(b)); });
    case Op::Div: return each<T>([](T a, T b) { return convert<T>(widen(a) / widen(b)); });
    case Op::Neg: return each<Bits>([](Bits a) -> Bits { return a ^ sign; });
    case Op::Abs: return each<Bits>([](Bits a) -> Bits { return a & ~sign; });
    case Op::Min:
      return each<T>([](T a, T b) { return std::isnan(widen(a)) || is_below(widen(a), widen(b)) ? a : b; });
    case Op::Max:
      return each<T>([](T a, T b) { return std::isnan(widen(a)) || is_below(widen(b), widen(a)) ? a : b; });
    case Op::Fma:
      return each<T>([](T a, T b, T c) { return convert<T>(std::fma(widen(a), widen(b), widen(c))); });
    case Op::Sqrt: return each<T>([](T a) { return convert<T>(std::sqrt(widen(a))); });
    case Op::Floor: return each<T>([](T a) { return convert<T>(std::floor(widen(a))); });
    case Op::Select: return select<Bits>;
    default: return nullptr;
  }
}

template <class T>
Lanewise for_type(Op op) {
  switch (op) {
    case Op::Eq: return each<T>([](T a, T b) { return widen(a) == widen(b); });
    case Op::Ne: return each<T>([](T a, T b) { return widen(a) != widen(b); });
    case Op::Lt: return each<T>([](T a, T b) { return widen(a) < widen(b); });
    case Op::Le: return each<T>([](T a, T b) { return widen(a) <= widen(b); });
    default: break;
  }
  if constexpr (std::integral<T>) {
    return for_integers<T>(op);
  } else {
    return for_floats<T>(op);
  }
}

/// Calls `find` with a value of the C++ type that holds one lane. A bool is a byte, 0 or 1.
template <class Find>
Lanewise with_lane(Type type, Find find) {
  switch (type.element) {
    case Element::I8: return find(std::int8_t{});
    case Element::I16: return find(std::int16_t{});
    case Element::I32: return find(std::int32_t{});
    case Element::I64: return find(std::int64_t{});
    case Element::Bool:
    case Element::U8: return find(std::uint8_t{});
    case Element::U16: return find(std::uint16_t{});
    case Element::U32: return find(std::uint32_t{});
    case Element::U64: return find(std::uint64_t{});
    case Element::F16: return find(Narrow<Element::F16>{});
    case Element::BF16: return find(Narrow<Element::BF16>{});
    case Element::F32: return find(float{});
    case Element::F64: return find(double{});
    case Element::F8E4M3: return find(Narrow<Element::F8E4M3>{});
    case Element::F8E5M2: return find(Narrow<Element::F8E5M2>{});
    case Element::C64:
    case Element::C128: break;  // no kernel has them
  }
  return nullptr;
}

Op arithmetic_of(Op op) {
  if (op == Op::AtomicAdd || op == Op::PlaneAdd) return Op::Add;
  if (op == Op::AtomicMin || op == Op::PlaneMin) return Op::Min;
  if (op == Op::AtomicMax || op == Op::PlaneMax) return Op::Max;
  return op;
}

}  // namespace

Lanewise find_lanewise(Op op, Type type) {
  if (op == Op::Not && type.is_bool()) return each<std::uint8_t>([](std::uint8_t a) { return a == 0; });
  // Flushes tiny results as a GPU does, so that a kernel which needs them fails here too.
  if (op == Op::FastExp2) return each<float>([](float a) { return a < -126 ? 0 : std::exp2(a); });
  return with_lane(type, [&]<class T>(T) -> Lanewise {
    if constexpr (std::is_class_v<T> && sizeof(T) == 1) {  // fp8 has no arithmetic
      return op == Op::Select ? select<std::uint8_t> : nullptr;
    } else {
      return for_type<T>(arithmetic_of(op));
    }
  });
}

Lanewise find_cast(Type to, Type from) {
  return with_lane(from, [&]<class From>(From) {
    if (to.is_bool()) return each<From>([](From x) { return widen(x) != 0; });
    return with_lane(to,
                     []<class To>(To) { return each<From>([](From x) { return convert<To>(widen(x)); }); });
  });
}

}  // namespace cubefold::interpreter
