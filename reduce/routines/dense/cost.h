// Estimates a dense plan's time, well enough to rank plans. Internal.
#pragma once

#include <cubefold/reduce/routines/dense/partition.h>

namespace cubefold::dense {

double gpu_microseconds(const Problem& problem, const DeviceInfo& device, const Misalignments& misalignments,
                        const Plan& plan, const Partition& work);
double cpu_microseconds(const Problem& problem, const DeviceInfo& device, const Plan& plan,
                        const Partition& work);

}  // namespace cubefold::dense
