#include "reference/formulas.h"

#include <algorithm>
#include <cmath>

namespace cubefold::reference {
namespace {

template <class Term>
double sum_over(Row x, const Term& term) {
  long double sum = 0;
  for (std::size_t i = 0; i < x.size(); ++i) sum += term(i);
  return static_cast<double>(sum);
}

template <class Formula>
Estimates each_of(Row x, const Formula& formula) {
  Estimates estimates(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) estimates[i] = formula(i);
  return estimates;
}

}  // namespace

Estimates log_softmax(Row x) {
  const double top = std::ranges::max(x);
  const double log_sum = std::log(sum_over(x, [&](std::size_t i) { return std::exp(x[i] - top); }));
  return each_of(x, [&](std::size_t i) { return Estimate{x[i] - top - log_sum, top - x[i] + log_sum + 1}; });
}

Estimates softmax(Row x) {
  Estimates y = log_softmax(x);
  for (Estimate& each : y) each.value = each.magnitude = std::exp(each.value);
  return y;
}

Estimate cross_entropy(Row x, std::size_t target) {
  const Estimate picked = log_softmax(x)[target];
  return {-picked.value, picked.magnitude};
}

Estimates softmax_backward(Row x, Row gradient) {
  const Estimates y = softmax(x);
  const double dot = sum_over(x, [&](std::size_t i) { return y[i].value * gradient[i]; });
  const double size = sum_over(x, [&](std::size_t i) { return y[i].value * std::abs(gradient[i]); });
  return each_of(x, [&](std::size_t i) {
    return Estimate{y[i].value * (gradient[i] - dot), y[i].value * (std::abs(gradient[i]) + size)};
  });
}

Estimates log_softmax_backward(Row x, Row gradient) {
  const Estimates y = softmax(x);
  const double sum = sum_over(x, [&](std::size_t i) { return gradient[i]; });
  const double size = sum_over(x, [&](std::size_t i) { return std::abs(gradient[i]); });
  return each_of(x, [&](std::size_t i) {
    return Estimate{gradient[i] - y[i].value * sum, std::abs(gradient[i]) + y[i].value * size};
  });
}

Estimates cross_entropy_backward(Row x, std::size_t target, double gradient) {
  const Estimates y = softmax(x);
  return each_of(x, [&](std::size_t i) {
    const double hit = i == target ? 1 : 0;
    return Estimate{gradient * (y[i].value - hit), std::abs(gradient) * (y[i].value + hit)};
  });
}

Moments::Moments(Row x, bool centred, double eps) : is_centred(centred) {
  const auto count = static_cast<double>(x.size());
  if (is_centred) mean = sum_over(x, [&](std::size_t i) { return x[i]; }) / count;
  const double squares = sum_over(x, [&](std::size_t i) { return (x[i] - mean) * (x[i] - mean); });
  inverse_deviation = 1 / std::sqrt(squares / count + eps);
}

Estimate Moments::normalised(double x) const {
  const double value = (x - mean) * inverse_deviation;
  // The mean's error is relative to the elements, whose size is about the mean's plus a deviation.
  return {value, std::abs(value) + (is_centred ? std::abs(mean) * inverse_deviation + 1 : 0)};
}

Estimates norm(Row x, const Moments& moments, Row weight, Row bias) {
  return each_of(x, [&](std::size_t i) {
    const Estimate h = moments.normalised(x[i]);
    return Estimate{h.value * weight[i] + bias[i], h.magnitude * std::abs(weight[i]) + std::abs(bias[i])};
  });
}

Estimates norm_backward(Row x, const Moments& moments, Row weight, Row gradient) {
  const Estimates h = each_of(x, [&](std::size_t i) { return moments.normalised(x[i]); });
  const auto d = [&](std::size_t i) { return gradient[i] * weight[i]; };
  const auto mean_of = [&](const auto& term) { return sum_over(x, term) / static_cast<double>(x.size()); };
  const double shift = moments.is_centred ? mean_of(d) : 0;
  const double slope = mean_of([&](std::size_t i) { return d(i) * h[i].value; });
  const double size = mean_of([&](std::size_t i) { return std::abs(d(i)) * (h[i].magnitude + 1); });
  return each_of(x, [&](std::size_t i) {
    return Estimate{(d(i) - shift - h[i].value * slope) * moments.inverse_deviation,
                    (std::abs(d(i)) + (h[i].magnitude + 1) * size) * moments.inverse_deviation};
  });
}

}  // namespace cubefold::reference
