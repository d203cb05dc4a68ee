// The GPU cost model's weights as a list of numbers, and as the header that holds them.
#pragma once

#include <cubefold/reduce/routines/dense/gpu_weights.h>

#include <array>
#include <bit>
#include <string>

namespace cubefold::bench {

/// The members of GpuWeights in order. Their names are in its header alone.
using Weights = std::array<double, sizeof(dense::GpuWeights) / sizeof(double)>;

inline constexpr auto built_in_weights = std::bit_cast<Weights>(dense::GpuWeights());

/// The text of gpu_weights.h as it was built, with these values.
std::string weights_header(const Weights& weights);

}  // namespace cubefold::bench
