// From positions to offsets, and from offsets to lines of elements. Internal.
#pragma once

#include <cubefold/reduce/blocks/parameters.h>
#include <cubefold/reduce/values.h>

#include <vector>

namespace cubefold {

/// Dimensions that are walked as one flat position, innermost first.
struct Grid {
  struct Axis {
    Divisor extent;               ///< In steps. The outermost axis needs none.
    int step = 1;                 ///< Elements in a step: a line's, or 1.
    std::vector<Number> strides;  ///< In elements, for each operand.

    friend auto operator<=>(const Axis&, const Axis&) = default;
  };
  std::vector<Axis> axes;

  friend auto operator<=>(const Grid&, const Grid&) = default;
};

/// Each operand's offset at a position of the grid, from the given ones at its start.
Values locate(const Arguments& args, const Grid& grid, const Value& position, const Values& offsets);

/// The elements that move together: `items` rows of `width`, as one line of lanes, row by row.
struct Patch {
  int items = 1;
  int width = 1;
  Number item_stride;
  Number lane_stride;  ///< Within a row.
  int alignment = 0;   ///< Of its first element in bytes, or 0 for an element's own.

  friend auto operator<=>(const Patch&, const Patch&) = default;
};

/// The offset of each of its elements, from that of the first.
Value offsets_in(const Arguments& args, const Patch& patch, const Value& first);
/// With `items_inside`, which is at least 1, only that many rows are read, and the other lanes hold anything.
Value read_patch(const Arguments& args, const Buffer& memory, const Value& offset, const Patch& patch,
                 const Value& items_inside = {}, Reuse reuse = Reuse::Normal);
/// `items_inside` is for a patch of width 1.
void write_patch(const Arguments& args, const Buffer& memory, const Value& offset, const Patch& patch,
                 const Value& line, const Value& items_inside = {}, Reuse reuse = Reuse::Normal);
/// `words` is the same memory as unsigned integers.
void add_patch_atomically(const Arguments& args, const Buffer& memory, const Buffer& words,
                          const Value& offset, const Patch& patch, const Value& line,
                          const Value& items_inside = {});

/// What a CPU reads while one load from memory is on its way.
inline constexpr int cpu_bytes_ahead = 3072;
/// Starts neighbouring elements on their way to a CPU's caches.
void prefetch_elements(const Buffer& memory, const Value& first, int count);

/// For each lane of a patch, the number of its row.
Value row_numbers(Type type, int items, int width);

}  // namespace cubefold
