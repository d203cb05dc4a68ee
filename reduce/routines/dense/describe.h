// Sorts the facts of a layout into what a kernel is compiled for and what it is given at launch. Internal.
#pragma once

#include <cubefold/reduce/blocks/declare.h>
#include <cubefold/reduce/routines/dense/kernel.h>
#include <cubefold/reduce/routines/dense/partition.h>

namespace cubefold::dense {

/// How the plan reads and writes: all of a blueprint but its split and its list of parameters.
Blueprint describe(ParameterList& list, const Problem& problem, const Target& target, const Plan& plan,
                   const Partition& work, const Misalignments& misalignments);

}  // namespace cubefold::dense
