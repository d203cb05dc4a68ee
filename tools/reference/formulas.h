// The fused functions and their derivatives for one row, as a textbook gives them.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace cubefold::reference {

/// A result, and the size of the terms that make it up, which its rounding error grows with.
struct Estimate {
  double value = 0;
  double magnitude = 0;
};
using Estimates = std::vector<Estimate>;
using Row = std::span<const double>;

Estimates softmax(Row x);
Estimates log_softmax(Row x);
Estimate cross_entropy(Row x, std::size_t target);

// Each takes the gradient of the function's result, and gives that of x.
Estimates softmax_backward(Row x, Row gradient);
Estimates log_softmax_backward(Row x, Row gradient);
Estimates cross_entropy_backward(Row x, std::size_t target, double gradient);

/// What a norm learns from a row.
struct Moments {
  Moments() = default;
  /// RMS norm is not centred: it takes the mean to be 0.
  Moments(Row x, bool centred, double eps);

  Estimate normalised(double x) const;

  bool is_centred = false;
  double mean = 0;
  double inverse_deviation = 1;
};

Estimates norm(Row x, const Moments& moments, Row weight, Row bias);
Estimates norm_backward(Row x, const Moments& moments, Row weight, Row gradient);

}  // namespace cubefold::reference
