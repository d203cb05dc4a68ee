// Seeded kernels of every operation, whose results the rules of op.h fix but for the payloads of NaNs.
#pragma once

#include <cubefold/ir/kernel.h>
#include <cubefold/ir/target.h>

#include <cstdint>

namespace cubefold::test {

/// It has no race, and keeps to one item of each buffer for each unit of the launch. It uses plane
/// collectives or cube barriers only if the target can.
Kernel random_kernel(std::uint64_t seed, const Target& target);

}  // namespace cubefold::test
