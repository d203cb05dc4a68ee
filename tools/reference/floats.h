// Folds whose results are rounded, each with the bound that its result is held to.
#pragma once

#include "reference/allowed.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace cubefold::reference {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// What the accumulation type can be asked for.
struct Precision {
  explicit Precision(Type type)
      : epsilon(decode(type, encode(type, 1) + 1) - 1),
        least(decode(type, 1)),
        greatest(decode(type, highest_bits(type) - 1)),
        // Half precision has no stated bound, and is given as many roundings as f32.
        relative(type == f64 ? 1e-13 : 1e-5 * (epsilon / 0x1p-23)),
        reproducible(type == f64 ? 0x1p-80 : 0x1p-40) {}

  double ulp(double x) const { return x == 0 ? least : std::max(std::ldexp(epsilon, std::ilogb(x)), least); }

  double epsilon;
  double least;  ///< The smallest denormal.
  double greatest;
  double relative;      ///< A sum's error, over the sum of its magnitudes.
  double reproducible;  ///< A reproducible sum's error for each element, over the greatest magnitude.
};

/// A sum that also adds up what each addition rounded away, for about twice a double's precision.
struct LongSum {
  double high = 0;
  double low = 0;

  void add(double x) {
    const double sum = high + x;
    const double taken = sum - high;
    low += (high - (sum - taken)) + (x - taken);
    high = sum;
  }
  void add(const LongSum& other, double scale = 1) {
    add(other.high * scale);
    low += other.low * scale;
  }
  double value() const { return std::isfinite(high) ? high + low : high; }
};

// Each of these is made from one block, or empty, and merges with others of its kind.

struct Sum {
  LongSum finite;
  double others = 0;  ///< The sum of the infinities and NaNs.
  double magnitudes = 0;
  double peak = 0;
  double count = 0;

  static Sum of(std::span<const double> block, bool skip_nan, bool absolute) {
    Sum sum;
    std::size_t skipped = 0;
    for (double x : block) {
      if (absolute) x = std::fabs(x);
      if (std::isfinite(x)) {
        sum.finite.add(x);
        sum.magnitudes += std::fabs(x);
        sum.peak = std::max(sum.peak, std::fabs(x));
      } else if (skip_nan && std::isnan(x)) {
        ++skipped;
      } else {
        sum.others += x;
      }
    }
    sum.count = static_cast<double>(block.size() - skipped);
    return sum;
  }

  void merge(const Sum& later) {
    finite.add(later.finite);
    others += later.others;
    magnitudes += later.magnitudes;
    peak = std::max(peak, later.peak);
    count += later.count;
  }

  Allowed allowed(Type output, const Precision& precision, bool mean, bool reproducible) const {
    if (count == 0) return exactly(output, mean ? not_a_number : 0.0);
    if (!std::isnan(others) && magnitudes > precision.greatest) return anything();
    if (others != 0) return exactly(output, others);
    const double sum = finite.value();
    const double tolerance = reproducible ? precision.ulp(sum) + count * precision.reproducible * peak
                                          : precision.relative * magnitudes;
    if (!mean) return within(output, sum, tolerance);
    return within(output, sum / count, tolerance / count + precision.ulp(sum / count));
  }
};

struct Product {
  double significand = 1;  ///< Or the zero, infinity or NaN that the product has become.
  std::int64_t exponent = 0;
  double roundings = 0;

  static Product of(std::span<const double> block) {
    Product product;
    for (const double x : block) {
      int exponent = 0;
      const double significand = std::isfinite(x) ? std::frexp(x, &exponent) : x;
      product.merge({significand, exponent, std::fabs(significand) == 0.5 ? 0.0 : 1.0});
    }
    return product;
  }

  void merge(const Product& later) {
    significand *= later.significand;
    exponent += later.exponent;
    roundings += later.roundings;
    if (std::fabs(significand) >= 0x1p-400) return;
    significand *= 0x1p400;
    exponent -= 400;
  }

  Allowed allowed(Type output, const Precision& precision) const {
    const auto scaled = [&](double x) {
      return std::ldexp(x, std::clamp<std::int64_t>(exponent, -5000, 5000));
    };
    if (significand == 0 || !std::isfinite(significand)) return exactly(output, significand);
    const double spread =
        std::fabs(significand) * std::expm1(std::max(roundings - 1, 0.0) * precision.epsilon);
    return between(output, scaled(significand - spread), scaled(significand + spread));
  }
};

/// In long doubles, whose range holds the square of any double.
struct Variance {
  long double count = 0;
  long double origin = 0;   ///< The first element. Measuring from it keeps the mean's low digits.
  long double mean = 0;     ///< Less the origin.
  long double squares = 0;  ///< Of the distances from the mean.

  static Variance of(std::span<const double> block) {
    if (block.empty()) return {};
    Variance variance{static_cast<long double>(block.size()), block[0]};
    for (const double x : block) variance.mean += x - variance.origin;
    variance.mean /= variance.count;
    for (const double x : block) {
      const long double distance = x - variance.origin - variance.mean;
      variance.squares += distance * distance;
    }
    return variance;
  }

  void merge(const Variance& later) {
    if (later.count == 0) return;
    if (count == 0) {
      *this = later;
      return;
    }
    const long double distance = (later.origin - origin) + (later.mean - mean);
    const long double share = later.count / (count + later.count);
    squares += later.squares + distance * distance * count * share;
    mean += distance * share;
    count += later.count;
  }

  Allowed allowed(Type output, const Precision& precision, double correction, bool root) const {
    if (count == 0 || correction >= count || std::isnan(squares)) return exactly(output, not_a_number);
    const long double variance = squares / (count - correction);
    const long double result = root ? std::sqrt(variance) : variance;
    return between(output, static_cast<double>(result * (1 - precision.relative) - precision.least),
                   static_cast<double>(result * (1 + precision.relative) + precision.least));
  }
};

/// The sum of term(x, peak), where the peak is the greatest element so far and keeps the terms in range.
template <double (*term)(double, double)>
struct ScaledSum {
  double peak = -infinity;
  LongSum terms;

  void merge(const ScaledSum& later) {
    const double greater = std::max(peak, later.peak);
    LongSum both;
    both.add(terms, peak == greater ? 1 : term(peak, greater));
    both.add(later.terms, later.peak == greater ? 1 : term(later.peak, greater));
    *this = {greater, both};
  }
};

inline double exponential_term(double x, double peak) { return x == peak ? 1 : std::exp(x - peak); }

struct LogSumExp : ScaledSum<exponential_term> {
  static LogSumExp of(std::span<const double> block) {
    LogSumExp sum;
    for (const double x : block) sum.peak = std::max(sum.peak, x);
    for (const double x : block) sum.terms.add(exponential_term(x, sum.peak));
    return sum;
  }

  Allowed allowed(Type output, const Precision& precision) const {
    const double result = peak + std::log(terms.value());
    return within(output, result,
                  precision.relative + 4 * precision.epsilon * (std::fabs(peak) + std::fabs(result)));
  }
};

/// Its peak is the exponent of the greatest finite magnitude.
inline double square_term(double exponent, double peak) { return std::exp2(2 * (exponent - peak)); }

struct L2Norm : ScaledSum<square_term> {
  double others = 0;  ///< The sum of the magnitudes that are not finite.

  static L2Norm of(std::span<const double> block) {
    L2Norm norm;
    double greatest = std::numeric_limits<double>::min();
    for (const double x : block) {
      if (std::isfinite(x)) greatest = std::max(greatest, std::fabs(x));
    }
    norm.peak = std::ilogb(greatest);
    const double scale = std::exp2(-norm.peak);
    for (const double x : block) {
      if (std::isfinite(x)) {
        norm.terms.add((x * scale) * (x * scale));
      } else {
        norm.others += std::fabs(x);
      }
    }
    return norm;
  }

  void merge(const L2Norm& later) {
    ScaledSum::merge(later);
    others += later.others;
  }

  Allowed allowed(Type output, const Precision& precision) const {
    if (others != 0 || terms.value() == 0) return exactly(output, others);
    const double norm = std::sqrt(terms.value()) * std::exp2(peak);
    return within(output, norm, precision.relative * norm + precision.least);
  }
};

/// The last h of h = a * h + b is a sum of terms, each a b times every later a. It is held to the bound of a
/// sum of those terms, and each term to the bound of a product.
struct Recurrence {
  long double factor = 1;      ///< The product of the a.
  long double sum = 0;         ///< Of the terms.
  long double magnitudes = 0;  ///< Of the terms.
  long double drift = 0;       ///< The sum of each term's magnitude times the roundings in its product.
  double roundings = 0;        ///< In `factor`.
  double underflows = 0;       ///< The error, in denormals, of products that fall below the normal range.
  bool has_nan = false;

  static Recurrence of(std::span<const Pair> block) {
    Recurrence whole;
    for (const auto [a, b] : block) {
      int exponent = 0;
      const double roundings = std::fabs(std::frexp(a, &exponent)) == 0.5 ? 0 : 1;
      whole.merge({a, b, std::fabs(b), 0, roundings, 1 + std::fabs(b), std::isnan(a) || std::isnan(b)});
    }
    return whole;
  }

  void merge(const Recurrence& later) {
    if (magnitudes != 0) {  // an h of 0 stays 0, whatever it is multiplied by
      sum *= later.factor;
      drift = (drift + magnitudes * later.roundings) * std::fabs(later.factor);
      magnitudes *= std::fabs(later.factor);
    }
    factor *= later.factor;
    sum += later.sum;
    magnitudes += later.magnitudes;
    drift += later.drift;
    roundings += later.roundings;
    underflows += later.underflows;
    has_nan = has_nan || later.has_nan;
  }

  Allowed allowed(Type output, const Precision& precision) const {
    if (has_nan) return exactly(output, not_a_number);
    if (std::isnan(magnitudes) || magnitudes > precision.greatest) return anything();
    const long double rounding = precision.relative * magnitudes + precision.epsilon * drift;
    return within(output, static_cast<double>(sum),
                  static_cast<double>(rounding) + precision.least * underflows);
  }
};

}  // namespace cubefold::reference
