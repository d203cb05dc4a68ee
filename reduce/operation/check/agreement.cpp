#include <cubefold/reduce/operation/check/agreement.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

namespace cubefold {
namespace {

double epsilon(Type type) { return decode(type, encode(type, 1) + 1) - 1; }

double median_size(const ElementSpan& elements) {
  std::vector<double> sizes;
  for (std::int64_t i = 0; i < elements.size(); ++i) {
    if (const double x = decode(elements.type, elements.bits(i)); std::isfinite(x))
      sizes.push_back(std::abs(x));
  }
  if (sizes.empty()) return 0;
  const auto middle = sizes.begin() + (std::ssize(sizes) - 1) / 2;
  std::ranges::nth_element(sizes, middle);
  return *middle;
}

}  // namespace

std::uint64_t ElementSpan::bits(std::int64_t i) const {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &bytes[i * type.bytes()], type.bytes());
  return bits;
}

std::string ElementSpan::text(std::int64_t i) const {
  if (type.is_complex()) {
    const ElementSpan parts{type.part(), bytes};
    const std::string imaginary = parts.text(2 * i + 1);
    return fmt::format("{}{}{}j", parts.text(2 * i), imaginary.starts_with('-') ? "" : "+", imaginary);
  }
  const std::uint64_t element = bits(i);
  if (type.is_bool()) return element != 0 ? "true" : "false";
  if (type.is_unsigned()) return fmt::format("{}", element);
  if (type == i64) return fmt::format("{}", static_cast<std::int64_t>(element));
  if (type.is_signed() || type == f64) return fmt::format("{}", decode(type, element));
  return fmt::format("{}", static_cast<float>(decode(type, element)));
}

std::optional<std::int64_t> first_difference(const ElementSpan& a, const ElementSpan& b, double tolerance) {
  const Type type = a.type;
  const double slack = type.is_float() ? tolerance * median_size(a) + decode(type, 1) : 0;
  for (std::int64_t i = 0; i < a.size(); ++i) {
    if (a.bits(i) == b.bits(i)) continue;
    if (!type.is_float()) return i;
    const double x = decode(type, a.bits(i));
    const double y = decode(type, b.bits(i));
    if (std::isnan(x) && std::isnan(y)) continue;
    if (!std::isfinite(x - y) || std::abs(x - y) > (tolerance + epsilon(type)) * std::abs(x) + slack)
      return i;
  }
  return std::nullopt;
}

double rounding_tolerance(std::span<const Type> state) {
  double tolerance = 0;
  for (const Type type : state) {
    if (type.is_float())
      tolerance = std::max(tolerance, std::sqrt(epsilon(type)) / 4);  // about half the digits
  }
  return tolerance;
}

}  // namespace cubefold
