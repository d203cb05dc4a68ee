// Checks and views with which the built-in fused functions arrange their inputs. Internal.
#pragma once

#include <cubefold/reduce/fuse.h>
#include <cubefold/reduce/tensor.h>

#include <string_view>

namespace cubefold {

inline constexpr FusedOutput saved_output{.is_saved = true};

void check_is_float(const TensorSpec& tensor, std::string_view what);

/// Views a tensor that has just these axes of `whole` as one with all its axes. Throws Invalid if it has
/// others.
void place_along(TensorSpec& tensor, const Extents& whole, const Axes& axes, std::string_view what);

/// Views one axis as `parts` equal parts, and the elements of each.
void split_axis(TensorSpec& tensor, int axis, std::int64_t parts);

}  // namespace cubefold
