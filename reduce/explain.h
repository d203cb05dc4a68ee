// What a request would run, with no device needed.
#pragma once

#include <cubefold/reduce/reduce.h>

#include <string>
#include <vector>

namespace cubefold {

struct Explanation {
  std::string plan;             ///< The name that Options::strategy takes.
  std::string details;          ///< Lines that describe the layout, the plan and the launches.
  std::vector<Kernel> kernels;  ///< None if the output is empty.
};

/// For data aligned as allocations are. It never tunes: autotune gives the winner on record, or the inferred
/// plan.
Explanation explain(const DeviceInfo& device, const Request& request);

/// The names of the plans that `tune` would time: the inferred one, and then the cost model's best first.
std::vector<std::string> candidate_plans(const DeviceInfo& device, const Request& request);

/// The plans of every order, the usual ones first, with those that the model rules out, which may be
/// thousands: for finding out where it is wrong.
std::vector<std::string> all_plans(const DeviceInfo& device, const Request& request);

/// A plan for each routine that can serve the request, however slowly: for testing an instruction in all.
std::vector<std::string> routine_plans(const DeviceInfo& device, const Request& request);

}  // namespace cubefold
