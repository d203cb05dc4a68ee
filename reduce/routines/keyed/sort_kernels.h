// The kernels of the sort, and what they are compiled for. Internal.
#pragma once

#include <cubefold/reduce/routines/keyed/column.h>

namespace cubefold::keyed {

/// The sort reads no elements, so its kernels serve every operation.
struct SortIo {
  Type address;
  Number count;  ///< Of the keys.
  KeyReader::Blueprint keys;
  std::optional<ColumnSlot> verdict;  ///< As in Sorted, if an earlier launch has made it.
  Number first_cube = {};
  std::vector<Parameter> parameters = {};
  friend auto operator<=>(const SortIo&, const SortIo&) = default;
};

/// One pass, in which each cube has a tile of the keys.
struct Pass {
  SortIo io;
  int cube, plane;
  int items;  ///< The keys for each unit.
  int bits;   ///< Of a digit.
  Number shift, bins, tiles;
  /// For each digit and then each tile: how many keys there are, and once scanned, where they go.
  ColumnSlot counts;
  /// For counting: a further digit follows, which counts the tiles whose buckets are out of order.
  bool checks_order = false;
  // For moving.
  std::optional<ColumnSlot> payload = {}, keys_out = {}, payload_out = {};
  std::optional<ColumnSlot> records_out = {};  ///< In place of those two: pairs of u32, which take one store.
  friend auto operator<=>(const Pass&, const Pass&) = default;
};

/// Finds where each bucket starts among sorted keys.
struct Starts {
  SortIo io;  ///< Its keys are the caller's, which serve if the verdict says so.
  KeyReader::Blueprint sorted;
  int cube;
  Number shift, buckets;
  ColumnSlot starts;
  friend auto operator<=>(const Starts&, const Starts&) = default;
};

Kernel count_kernel(const Signature& signature, const Pass& pass);
Kernel move_kernel(const Signature& signature, const Pass& pass);
Kernel starts_kernel(const Signature& signature, const Starts& b);

}  // namespace cubefold::keyed
