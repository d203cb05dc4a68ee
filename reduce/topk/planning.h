// The members of this folder's Family. Internal.
#pragma once

#include <cubefold/reduce/family.h>

namespace cubefold::topk {

bool suits(const Problem& problem);
const char* objection(const Problem& problem, const Target& target, const Plan& plan);
Schedule schedule(const Problem& problem, const DeviceInfo& device, const Plan& plan, const Skews& skews);
std::size_t workspace_limit(const Problem& problem);
std::vector<Estimate> estimates(const Problem& problem, const DeviceInfo& device, const Skews& skews);
std::vector<Plan> one_of_each_routine(const Problem& problem, const Target& target);

inline constexpr Family family{suits, objection, schedule, workspace_limit, estimates, one_of_each_routine};

}  // namespace cubefold::topk
