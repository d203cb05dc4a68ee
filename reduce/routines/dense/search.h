// The dense plans worth considering. A GPU and a CPU each have a search and a cost model of their own.
// Internal.
#pragma once

#include <cubefold/reduce/routines/dense/gpu_weights.h>
#include <cubefold/reduce/routines/dense/partition.h>

#include <functional>

namespace cubefold::dense {

// As in Family.
std::vector<Estimate> search_gpu(const Context& context, const Search& search);
std::vector<Estimate> search_cpu(const Context& context, const Search& search);

inline constexpr std::array all_lines{Lines::Parallel, Lines::Perpendicular, Lines::PackedRows,
                                      Lines::PackedColumns};

/// Whether lines that run this way read memory in the order in which it lies. Packed ones take rows up to
/// `widest`.
bool follows_memory(const Layout& layout, Lines lines, int widest);

/// The longest lines, up to 256, that fit in a dimension and that divide it.
struct LineBounds {
  explicit LineBounds(const Dim& along);
  int fitting, dividing;
};

/// A plan with its loads chosen.
struct Loading {
  DensePlan plan;
  std::int64_t lines_each;  ///< Of a row, for each member of its team.
  std::int64_t blocks;
  bool may_stay_whole, may_split;
};

/// Collects plans, each with the time that a cost model gives it.
class Shortlist {
 public:
  using Model = std::function<double(const DensePlan&, const Partition&)>;
  Shortlist(const Context& context, const Search& search, Model model)
      : context_(context), search_(search), model_(std::move(model)) {}

  /// Calls `visit` with each number of loads that suits the plan's lines and teams.
  void each_loading(DensePlan plan, const std::function<void(const Loading&)>& visit) const;

  /// Unless it cannot serve. `factor` scales its estimate.
  void add(const DensePlan& plan, double factor = 1);
  /// With rows split among cubes, from a quarter of those that the device holds to twice as many.
  void add_splits(const Loading& loading, int resident_cubes);

  bool empty() const { return found_.empty(); }
  /// The best first.
  std::vector<std::pair<double, DensePlan>> best(std::size_t most) const;
  std::vector<Estimate> estimates();

 private:
  const Context& context_;
  const Search& search_;
  Model model_;
  std::vector<std::pair<double, DensePlan>> found_;
};

double gpu_microseconds(const Context& context, const DensePlan& plan, const Partition& work,
                        const GpuWeights& weights = {});
double cpu_microseconds(const Context& context, const DensePlan& plan, const Partition& work);

}  // namespace cubefold::dense
