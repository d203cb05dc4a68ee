// Whether tensors share memory. Deciding that exactly is a knapsack problem, so strides that interleave in
// ways that no slicing of an array gives are taken to overlap. Internal.
#pragma once

#include <cubefold/reduce/tensor.h>

namespace cubefold {

bool overlaps_itself(const TensorSpec& spec);
bool overlap(const Tensor& a, const Tensor& b);

}  // namespace cubefold
