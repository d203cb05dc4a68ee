// Estimates a dense plan's time on a GPU, well enough to rank plans. Internal.
#pragma once

#include <cubefold/reduce/blocks/read_policy.h>
#include <cubefold/reduce/routines/dense/gpu_weights.h>
#include <cubefold/reduce/routines/dense/partition.h>

namespace cubefold::dense {

inline constexpr GpuWeights fitted_weights;

double gpu_microseconds(const Context& context, const DensePlan& plan, const Partition& work,
                        const GpuWeights& weights = fitted_weights);

}  // namespace cubefold::dense
