#include "reference/elements.h"

#include <cubefold/ir/fail.h>

#include <cstring>
#include <functional>
#include <vector>

namespace cubefold::reference {
namespace {

template <class Stored>
Stored load(const void* data, std::int64_t offset) {
  Stored value;
  std::memcpy(&value, static_cast<const char*>(data) + offset * std::int64_t{sizeof(Stored)}, sizeof(Stored));
  return value;
}

template <class Stored, class Wide, class Convert = std::identity>
void gather(const void* data, const Tile tile, Wide* values, Convert convert = {}) {
  const std::size_t outputs = tile.outputs.size();
  const std::size_t positions = tile.positions.size();
  const auto copy = [&](std::size_t o, std::size_t p) {
    values[o * positions + p] =
        static_cast<Wide>(convert(load<Stored>(data, tile.outputs[o] + tile.positions[p])));
  };
  if (tile.outputs_are_closer) {
    for (std::size_t p = 0; p < positions; ++p) {
      for (std::size_t o = 0; o < outputs; ++o) copy(o, p);
    }
  } else {
    for (std::size_t o = 0; o < outputs; ++o) {
      for (std::size_t p = 0; p < positions; ++p) copy(o, p);
    }
  }
}

template <class Wide>
void read_integers(const Tensor& input, const Tile& tile, Wide* values) {
  switch (input.spec.type.element) {
    case Element::Bool:
      return gather<std::uint8_t>(input.data, tile, values, [](std::uint8_t byte) { return byte != 0; });
    case Element::I8: return gather<std::int8_t>(input.data, tile, values);
    case Element::I16: return gather<std::int16_t>(input.data, tile, values);
    case Element::I32: return gather<std::int32_t>(input.data, tile, values);
    case Element::I64: return gather<std::int64_t>(input.data, tile, values);
    case Element::U8: return gather<std::uint8_t>(input.data, tile, values);
    case Element::U16: return gather<std::uint16_t>(input.data, tile, values);
    case Element::U32: return gather<std::uint32_t>(input.data, tile, values);
    case Element::U64: return gather<std::uint64_t>(input.data, tile, values);
    default: invalid("reference: {} elements cannot be accumulated as integers", to_string(input.spec.type));
  }
}

/// Floats that C++ has no type for.
template <Element element, class Bits>
void read_narrow(const Tensor& input, const Tile& tile, double* values) {
  static const std::vector<double> table = [] {
    std::vector<double> all(1 << 8 * sizeof(Bits));
    for (std::size_t bits = 0; bits < all.size(); ++bits) all[bits] = decode({element}, bits);
    return all;
  }();
  gather<Bits>(input.data, tile, values, [](Bits bits) { return table[bits]; });
}

}  // namespace

void read(const Tensor& input, const Tile& tile, double* values) {
  switch (input.spec.type.element) {
    case Element::F8E4M3: return read_narrow<Element::F8E4M3, std::uint8_t>(input, tile, values);
    case Element::F8E5M2: return read_narrow<Element::F8E5M2, std::uint8_t>(input, tile, values);
    case Element::F16: return read_narrow<Element::F16, std::uint16_t>(input, tile, values);
    case Element::BF16: return read_narrow<Element::BF16, std::uint16_t>(input, tile, values);
    case Element::F32: return gather<float>(input.data, tile, values);
    case Element::F64: return gather<double>(input.data, tile, values);
    default: return read_integers(input, tile, values);
  }
}

void read(const Tensor& input, const Tile& tile, Integer* values) { read_integers(input, tile, values); }

std::uint64_t read_bits(const void* data, Type type, std::int64_t offset) {
  switch (type.element_bytes()) {
    case 1: return load<std::uint8_t>(data, offset);
    case 2: return load<std::uint16_t>(data, offset);
    case 4: return load<std::uint32_t>(data, offset);
    default: return load<std::uint64_t>(data, offset);
  }
}

Integer wrap(Type type, Integer value) {
  if (type.is_bool()) return value != 0 ? 1 : 0;
  const Integer modulus = Integer{1} << type.element_bits();
  const Integer low_bits = value & (modulus - 1);
  return type.is_signed() && low_bits >= modulus / 2 ? low_bits - modulus : low_bits;
}

}  // namespace cubefold::reference
