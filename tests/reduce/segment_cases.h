// Ways to cut an axis into segments, and the cases that they make.
#pragma once

#include "support/cases.h"

#include <string>
#include <vector>

namespace cubefold::test {

using Form = Segments::Form;

Extents offsets_of(const Extents& lengths);
/// Seeded lengths that meet every size of team, with a run of empty segments and one long enough to be
/// shared. They add up to `extent`.
Extents mixed_lengths(std::int64_t extent, std::uint64_t seed = 1);

/// Cuts the case's first axis at these offsets, which the form gives as they are or as begins and ends.
Case cut_at(Case c, const Extents& offsets, Form form = Form::Offsets, Type type = i64);
/// Cuts all of it, to mixed lengths or a fixed size.
Case cut(Case c, Form form = Form::Offsets, Type type = i64);

/// Runs each routine on offsets, begins and ends that are negative, decreasing or past the end. A GPU and the
/// simulator must write every output and nothing else, and defer an error. The CPU must refuse them at once.
void check_bad_bounds(const Named& operation, const Extents& shape, Form form, Type type);

}  // namespace cubefold::test
