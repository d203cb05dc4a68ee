// Describes a reduction to test, and works out its outputs by the documented rules.
#pragma once

#include <cubefold/reduce/reduce.h>

#include "reference/reference.h"
#include "support/patterns.h"
#include "support/tensors.h"

#include <functional>
#include <string>
#include <vector>

namespace cubefold::test {

/// An operation, as find_operation takes it.
struct Named {
  std::string name;
  OperationParameters parameters = {};

  bool is_topk() const { return name.ends_with("topk"); }
};

/// Each core instruction, in each of its forms.
const std::vector<Named>& core_operations();
/// The statistics, the logical ones, those that skip NaN and the reproducible ones.
const std::vector<Named>& further_operations();
/// Both lists, and the recurrence.
std::vector<Named> every_operation();

inline constexpr std::array<Scan, 4> scan_kinds{{{false, false}, {true, false}, {false, true}, {true, true}}};

enum class OutputLayout : std::uint8_t {
  Default,   ///< The request gives no output specs. A scan's input must then lie in row-major order.
  Dropped,   ///< Contiguous, without the reduced axes.
  Stepped,   ///< With a gap after each element and each row.
  Backward,  ///< Column-major, with negative strides.
};
inline constexpr std::array output_layouts{OutputLayout::Default, OutputLayout::Dropped,
                                           OutputLayout::Stepped, OutputLayout::Backward};

struct Case {
  Named operation;
  TensorSpec input;      ///< The b of a recurrence is like it, and always random.
  Options options = {};  ///< All but the strategy.
  int misalignment = 0;  ///< In elements.
  OutputLayout output_layout = OutputLayout::Default;
  int output_misalignment = 0;
  Pattern pattern = Pattern::Random;
  std::uint64_t seed = 1;
  /// In place of the pattern: the element that lies so many elements above the input's lowest.
  std::function<double(std::int64_t)> data = {};
  /// The same, as bits.
  DeviceTensor::Source bits = {};
  /// What the options' segments need, along the reduced axis: the offsets, or the begins and the ends.
  std::vector<Extents> bounds = {};
  Type bounds_type = i64;
  int bounds_stride = 1;
  /// What the options' keys and gather need. They are stored as bounds are.
  Extents keys = {};
  Extents indices = {};
};

/// How many elements go into each result.
std::int64_t reduced_count(const Case& c);
std::vector<TensorSpec> outputs_of(const Case& c);
Request request_of(const Case& c, const std::string& strategy = "inferred");
std::vector<reference::Segment> segments_of(const Case& c);
/// The positions at which a scan starts afresh.
Extents restarts_of(const Case& c);
/// The inputs that follow the data: any indices to gather, and then the bounds, the keys or their groups.
std::vector<DeviceTensor> bounds_of(const Case& c);
/// All that is needed to run it again.
std::string describe(const Case& c);

/// Takes the items of a list in turn, so that a few cases cover many choices.
template <class List>
auto rotate(const List& list, std::size_t turn) {
  return list[turn % std::size(list)];
}

}  // namespace cubefold::test
