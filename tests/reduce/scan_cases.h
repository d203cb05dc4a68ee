// Cases of scans, and the plans that force each routine on them.
#pragma once

#include "reduce/plans.h"

namespace cubefold::test {

Case scan_case(const Named& operation, Type type, const Shape& shape, Scan scan = {});

/// On a GPU, every plan of routine_plans. Other devices are slow to compile or to run, so they get one plan
/// for each routine, which the turn picks.
std::vector<std::string> scan_routines(const Request& request, std::size_t turn);

}  // namespace cubefold::test
