// Extrema, their indices and top-k. All are "the k best elements", under rankings that differ at NaN and -0.
#include "reference/fold.h"

#include <bit>
#include <cmath>
#include <limits>

namespace cubefold::reference {
namespace {

struct Ranking {
  std::int64_t k = 1;
  bool smallest = false;
  bool by_magnitude = false;
  bool nan_is_best = true;  ///< Otherwise it is worst.
  /// Whether one element is picked out, so that -0 ties with +0 and a NaN keeps its bits.
  bool picks_element = false;
  bool skips_nan = false;
  std::optional<std::size_t> value_output = {};
  std::optional<std::size_t> index_output = {};
};

/// Greater is better.
Integer score(const Ranking& ranking, Integer x) {
  if (ranking.by_magnitude && x < 0) x = -x;
  return ranking.smallest ? -x : x;
}

Integer score(const Ranking& ranking, double x) {
  constexpr std::int64_t top = std::numeric_limits<std::int64_t>::max();
  if (std::isnan(x)) return ranking.nan_is_best ? top : -top;
  if (ranking.by_magnitude || (ranking.picks_element && x == 0)) x = std::fabs(x);
  // A float's bits grow with its magnitude. Flipping them for negative ones puts -0 just below +0.
  const auto bits = std::bit_cast<std::int64_t>(x);
  const std::int64_t ordered = bits ^ ((bits >> 63) & top);
  return ranking.smallest ? -ordered : ordered;
}

template <class W>
class Best {
 public:
  using Wide = W;
  Best(const Job& job, const Ranking& ranking) : job_(&job), ranking_(&ranking) {}

  void add(std::span<const Wide> block, std::int64_t position) {
    const Ranking ranking = *ranking_;
    for (const Wide x : block) {
      if (!ranking.skips_nan || !std::isnan(static_cast<double>(x))) offer({score(ranking, x), position});
      ++position;
    }
  }

  void merge(const Best& later) {
    for (const Entry& entry : later.heap_) offer(entry);
  }

  void finish(const Site& site) {
    std::ranges::sort(heap_, is_better);
    for (std::int64_t place = 0; place < ranking_->k; ++place) {
      const bool found = place < std::ssize(heap_);
      const std::int64_t number = site.number * ranking_->k + place;
      if (const auto output = ranking_->index_output) {
        const Integer index = found ? index_at(site, heap_[place].position) : -1;
        job_->results[*output][number] = exactly(job_->output_type(*output), index);
      }
      if (const auto output = ranking_->value_output) {
        const Type type = job_->output_type(*output);
        job_->results[*output][number] =
            found ? value(type, bits_at(site, heap_[place].position)) : identity(type);
      }
    }
    std::ranges::reverse(heap_);  // with the worst first it is a heap again, and a scan can go on
  }

 private:
  struct Entry {
    Integer score;
    std::int64_t position;
  };
  static constexpr auto is_better = [](const Entry& a, const Entry& b) {
    return a.score != b.score ? a.score > b.score : a.position < b.position;
  };

  void offer(const Entry& entry) {
    if (is_better(entry, to_beat_)) insert(entry);
  }

  void insert(Entry entry) {
    if (std::ssize(heap_) == ranking_->k) {
      std::ranges::pop_heap(heap_, is_better);
      heap_.pop_back();
    }
    heap_.push_back(entry);
    std::ranges::push_heap(heap_, is_better);
    if (std::ssize(heap_) == ranking_->k) to_beat_ = heap_.front();
  }

  std::int64_t index_at(const Site& site, std::int64_t position) const {
    return job_->problem.keyed ? job_->indices[position] : position - site.begin;
  }

  std::uint64_t bits_at(const Site& site, std::int64_t position) const {
    return read_bits(job_->problem.input.data, job_->input_type(),
                     site.offset + job_->reduced.offset(position));
  }

  Allowed identity(Type output) const {
    if (ranking_->by_magnitude) return exactly(output, 0.0);
    if (job_->input_type().is_float() && !ranking_->nan_is_best && !ranking_->picks_element)
      return exactly(output, NAN);
    return these_bits(ranking_->smallest ? highest_bits(output) : lowest_bits(output));
  }

  Allowed value(Type output, std::uint64_t bits) const {
    const Type input = job_->input_type();
    if (!input.is_float()) {
      const Integer x = wrap(input, bits);
      return exactly(output, ranking_->by_magnitude && x < 0 ? -x : x);
    }
    // fp8 passes through f32, which keeps all but which NaN it was.
    if (ranking_->picks_element && output == input && !input.is_fp8()) return these_bits(bits);
    const double x = decode(input, bits);
    return exactly(output, ranking_->by_magnitude ? std::fabs(x) : x);
  }

  const Job* job_;
  const Ranking* ranking_;
  std::vector<Entry> heap_;  ///< The best so far, with the worst of them in front.
  Entry to_beat_ = {-(Integer{1} << 100), 0};
};

std::vector<Ranking> rankings_of(const Problem& problem) {
  const std::string& name = problem.operation;
  const OperationParameters& parameters = problem.parameters;
  const auto second = parameters.with_indices ? std::optional<std::size_t>(1) : std::nullopt;
  const bool smallest = name.ends_with("min") || parameters.smallest;

  if (name == "max" || name == "min") {
    return {{.smallest = smallest,
             .picks_element = parameters.with_indices,
             .value_output = 0,
             .index_output = second}};
  }
  if (name.ends_with("argmax") || name.ends_with("argmin"))
    return {{.smallest = smallest,
             .picks_element = true,
             .skips_nan = name.starts_with("nan"),
             .index_output = 0}};
  if (name == "nanmax" || name == "nanmin")
    return {{.smallest = smallest, .nan_is_best = false, .value_output = 0}};
  if (name == "maxabs") return {{.by_magnitude = true, .value_output = 0}};
  if (name == "minmax") return {{.smallest = true, .value_output = 0}, {.value_output = 1}};

  Ranking top{
      .k = parameters.k.value_or(0), .smallest = smallest, .nan_is_best = !smallest, .picks_element = true};
  if (name == "topk") {
    top.value_output = 0;
    top.index_output = second;
  } else if (name == "argtopk") {
    top.index_output = 0;
  } else {
    return {};
  }
  return {top};
}

}  // namespace

bool expect_order(const Job& job) {
  const std::vector<Ranking> rankings = rankings_of(job.problem);
  for (const Ranking& ranking : rankings) {
    if (ranking.k == 0) continue;
    if (job.input_type().is_float()) {
      run(job, Best<double>(job, ranking));
    } else {
      run(job, Best<Integer>(job, ranking));
    }
  }
  return !rankings.empty();
}

}  // namespace cubefold::reference
