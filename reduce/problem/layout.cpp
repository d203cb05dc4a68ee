#include <cubefold/reduce/problem/layout.h>

#include <algorithm>
#include <limits>

namespace cubefold {
namespace {

std::int64_t product(const std::vector<Dim>& dims) {
  std::int64_t total = 1;
  for (const Dim& dim : dims) total *= dim.extent;
  return total;
}

/// Whether `outer` carries on where `inner` ends, for every operand.
bool continues(const Dim& inner, const Dim& outer) {
  return !inner.stays_apart &&
         std::ranges::equal(inner.strides, outer.strides,
                            [&](std::int64_t a, std::int64_t b) { return a * inner.extent == b; });
}

/// Sorts and merges dimensions that come innermost axis first.
std::vector<Dim> simplify(std::vector<Dim> dims, std::size_t lead, std::size_t operands, bool may_sort) {
  if (const std::int64_t total = product(dims); total <= 1) return {Dim{total, Extents(operands, 0)}};
  // A broadcast dimension goes last, so that lines run along real data.
  if (may_sort)
    std::ranges::stable_sort(dims, {}, [&](const Dim& dim) {
      return dim.strides[lead] != 0 ? dim.strides[lead] : std::numeric_limits<std::int64_t>::max();
    });
  std::vector<Dim> merged;
  for (Dim& dim : dims) {
    if (!merged.empty() && continues(merged.back(), dim)) {
      merged.back().extent *= dim.extent;
    } else {
      merged.push_back(std::move(dim));
    }
  }
  return merged;
}

}  // namespace

std::int64_t Layout::outputs() const { return product(kept); }
std::int64_t Layout::count() const { return product(reduced); }

bool Layout::is_ordered() const {
  std::int64_t before = 1;
  for (const Dim& dim : reduced) {
    if (const std::int64_t stride = dim.strides[index()]; stride != 0 && stride != before) return false;
    before *= dim.extent;
  }
  return true;
}

void reverse(Dim& dim, Extents& origins) {
  for (std::size_t i = 0; i < origins.size(); ++i) {
    origins[i] += (dim.extent - 1) * dim.strides[i];
    dim.strides[i] = -dim.strides[i];
  }
}

Layout analyse(const Extents& shape, const std::vector<bool>& is_reduced, std::span<const Extents> strides,
               const Analysis& how) {
  const std::size_t lead = how.lead;
  const std::size_t operands = strides.size() + 1;
  Layout layout{.kept = {}, .reduced = {}, .origins = Extents(operands, 0), .lead = lead};
  std::int64_t index_stride = how.needs_index ? 1 : 0;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    Dim dim{shape[axis], {}, how.ignores_kept_extents && is_reduced[axis]};
    if (dim.extent == 1) continue;
    for (const Extents& operand : strides) dim.strides.push_back(operand[axis]);
    dim.strides.push_back(is_reduced[axis] ? index_stride : 0);
    if (is_reduced[axis]) index_stride *= dim.extent;
    if (dim.extent > 1 && dim.strides[lead] < 0 && !(how.keeps_order && is_reduced[axis]))
      reverse(dim, layout.origins);  // up through memory
    (is_reduced[axis] ? layout.reduced : layout.kept).push_back(std::move(dim));
  }
  layout.kept = simplify(std::move(layout.kept), lead, operands, true);
  layout.reduced = simplify(std::move(layout.reduced), lead, operands, !how.keeps_order);
  return layout;
}

void set_broadcasts_aside(Layout& layout, std::size_t inputs) {
  const auto stands_still = [&](const Dim& dim) {
    return dim.extent > 1 && dim.strides[layout.index()] == 0 &&
           std::ranges::all_of(std::span(dim.strides).first(inputs),
                               [](std::int64_t stride) { return stride == 0; });
  };
  const auto take_last = [&](std::vector<Dim>& dims) {
    Dim last = std::move(dims.back());
    dims.pop_back();
    if (dims.empty()) dims.push_back({1, Extents(layout.origins.size(), 0)});
    return last;
  };
  while (stands_still(layout.reduced.back())) layout.repeats *= take_last(layout.reduced).extent;

  // One unit writes all of a result's copies, so they are few, and fewer yet if each is a write of its own.
  const Dim& last = layout.kept.back();
  const bool are_neighbours = std::abs(last.strides[inputs]) == 1;
  if (stands_still(last) &&
      last.extent <= (are_neighbours ? std::min<std::int64_t>(64, layout.count() / 16) : 64))
    layout.copies = take_last(layout.kept);
}

void set_runs_side_by_side(Layout& layout, std::int64_t longest, const std::vector<bool>& is_per_row) {
  constexpr std::int64_t fewest_runs = 32;
  const Dim run = layout.reduced[0];
  Dim across = layout.kept[0];
  Extents per_row(is_per_row.size());
  for (std::size_t i = 0; i < per_row.size(); ++i) {
    if (is_per_row[i]) std::swap(per_row[i], across.strides[i]);
  }
  if (run.extent > longest || run.extent < 2 || layout.count() < fewest_runs * run.extent ||
      across.extent < 2 || run.strides[layout.lead] != 1 || !continues(run, across))
    return;
  layout.abreast = run.extent;
  layout.abreast_strides = per_row;
  layout.kept[0] = {run.extent * layout.kept[0].extent, run.strides};
  layout.reduced.erase(layout.reduced.begin());
}

}  // namespace cubefold
