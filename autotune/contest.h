// One contest: compile, check, and time in rounds. Internal.
#pragma once

#include <cubefold/autotune/tuner.h>

namespace cubefold {

/// Gives the part of the record that tells of the sample and the candidates. The check may be null.
Record hold(Device& device, const Contest& contest, Stream stream, void (*interrupt_check)());

}  // namespace cubefold
