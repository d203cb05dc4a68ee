// A stable radix sort of keys, lowest digit first. Each pass counts the digits of each tile, scans those
// counts with the routine for scans, and moves each key and its payload to its place. Internal.
#pragma once

#include <cubefold/reduce/planning/schedule.h>
#include <cubefold/reduce/routines/keyed/column.h>

namespace cubefold::keyed {

struct Sort {
  /// Keys that differ only in so many of their lowest bits share a bucket, and keep their order.
  int low_bits = 0;
  /// What moves with the keys. Without it, their positions do.
  std::optional<Column> payload = {};
  /// Where the payload and the buckets' starts are to end up, if not in the workspace.
  std::optional<std::pair<Column, Column>> outputs = {};
};

struct Sorted {
  Column keys;  ///< Only with a payload.
  Column payload;
  Column starts;   ///< Of each bucket that has a key below the size, and then the end of the last.
  Column verdict;  ///< With a payload, this holds the count of keys if they were in order, and then nothing
                   ///< moved.
  std::size_t workspace_bytes;  ///< That these take. Later launches may use the rest.
};

/// Adds the launches that sort the problem's keys, to a schedule that has none.
Sorted add_sort(Schedule& schedule, const Context& context, const Sort& sort);

/// The most workspace that a sort takes on any device: for what it gives, and only while it runs.
struct SortBytes {
  std::int64_t kept, spare;
  /// With what later launches need.
  std::int64_t with(std::int64_t later) const { return kept + std::max(spare, later); }
};
SortBytes sort_bytes(const Problem& problem, int low_bits, std::int64_t payload_bytes);

}  // namespace cubefold::keyed
