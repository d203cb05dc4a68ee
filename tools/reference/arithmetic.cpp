// Sums, products, counts, statistics and the recurrence.
#include <cubefold/ir/fail.h>

#include "reference/floats.h"
#include "reference/fold.h"

namespace cubefold::reference {
namespace {

/// A fold from a summary of one block, which can merge, and from what the last summary allows.
template <class W, class Summarize, class Judge>
struct Summarizing {
  using Wide = W;
  const Job* job;
  const Summarize* summarize;
  const Judge* judge;
  std::invoke_result_t<Summarize, std::span<const Wide>> summary = {};

  void add(std::span<const Wide> block, std::int64_t /*position*/) { summary.merge((*summarize)(block)); }
  void merge(const Summarizing& later) { summary.merge(later.summary); }
  void finish(const Site& site) const { job->results[0][site.number] = (*judge)(summary, site.count); }
};

template <class Wide, class Summarize, class Judge>
bool expect(const Job& job, const Summarize& summarize, const Judge& judge) {
  run(job, Summarizing<Wide, Summarize, Judge>{&job, &summarize, &judge});
  return true;
}

struct IntegerSum {
  Integer value = 0;

  static IntegerSum of(std::span<const Integer> block) {
    IntegerSum sum;
    for (const Integer x : block) sum.value += x;
    return sum;
  }
  void merge(const IntegerSum& later) { value += later.value; }
};

struct IntegerProduct {
  std::uint64_t value = 1;

  static IntegerProduct of(std::span<const Integer> block) {
    IntegerProduct product;
    for (const Integer x : block) product.value *= static_cast<std::uint64_t>(x);
    return product;
  }
  void merge(const IntegerProduct& later) { value *= later.value; }
};

bool expect_count(const Job& job) {
  const std::string& name = job.problem.operation;
  const bool any = name == "any";
  const bool all = name == "all";
  if (!any && !all && name != "count_nonzero") return false;
  const auto count_nonzero = [](std::span<const double> block) {
    return IntegerSum{std::ssize(block) - std::ranges::count(block, 0.0)};
  };
  return expect<double>(job, count_nonzero, [&](const IntegerSum& nonzero, std::int64_t count) {
    if (any) return exactly(job.output_type(), Integer{nonzero.value > 0});
    return exactly(job.output_type(), all ? Integer{nonzero.value == count} : nonzero.value);
  });
}

bool is_mean(const std::string& name) { return name == "mean" || name == "nanmean"; }
bool is_prod(const std::string& name) { return name == "prod" || name == "nanprod"; }
bool is_sum(const std::string& name) { return name == "sum" || name == "nansum"; }

bool expect_integers(const Job& job, Type accumulation) {
  const std::string& name = job.problem.operation;
  const Type output = job.output_type();
  if (job.input_type().is_float())
    invalid("reference: {} elements cannot be accumulated in {}", to_string(job.input_type()),
            to_string(accumulation));
  if (is_prod(name)) {
    return expect<Integer>(job, &IntegerProduct::of, [&](const IntegerProduct& product, std::int64_t) {
      return exactly(output, wrap(accumulation, product.value));
    });
  }
  const bool mean = is_mean(name);
  if (!mean && !is_sum(name)) return false;
  return expect<Integer>(job, &IntegerSum::of, [&](const IntegerSum& sum, std::int64_t count) {
    const Integer total = wrap(accumulation, sum.value);
    if (!mean) return exactly(output, total);
    if (!output.is_float()) return exactly(output, count > 0 ? total / count : 0);
    const double quotient = static_cast<double>(total) / static_cast<double>(count);
    return within(output, quotient, 1e-13 * std::fabs(quotient));
  });
}

bool expect_floats(const Job& job, Type accumulation) {
  const Problem& problem = job.problem;
  const std::string& name = problem.operation;
  const Type output = job.output_type();
  const Precision precision(accumulation);
  const auto plainly = [&](const auto& summary, std::int64_t) { return summary.allowed(output, precision); };

  const bool skip_nan = name.starts_with("nan");
  const auto of_taken = [&](auto summarise) {
    return [=](std::span<const double> block) {
      if (!skip_nan) return summarise(block);
      std::vector<double> taken(block.begin(), block.end());
      std::erase_if(taken, [](double x) { return std::isnan(x); });
      return summarise(taken);
    };
  };

  if (is_prod(name)) return expect<double>(job, of_taken(&Product::of), plainly);
  if (name == "logsumexp") return expect<double>(job, &LogSumExp::of, plainly);
  if (name == "recurrence") return expect<Pair>(job, &Recurrence::of, plainly);
  if (name == "l2norm") return expect<double>(job, &L2Norm::of, plainly);
  if (const bool root = name.ends_with("std"); root || name.ends_with("var")) {
    return expect<double>(job, of_taken(&Variance::of), [&](const Variance& variance, std::int64_t) {
      return variance.allowed(output, precision, problem.parameters.correction.value_or(0), root);
    });
  }
  const bool mean = is_mean(name);
  const bool absolute = name == "l1norm";
  if (!mean && !absolute && !is_sum(name)) return false;
  return expect<double>(
      job, [&](std::span<const double> block) { return Sum::of(block, skip_nan, absolute); },
      [&](const Sum& sum, std::int64_t) {
        return sum.allowed(output, precision, mean, problem.parameters.reproducible);
      });
}

Type default_accumulation(const Job& job) {
  const std::string& name = job.problem.operation;
  const Type input = job.input_type();
  if (input.is_float()) return input == f64 ? f64 : f32;
  const bool exact = (is_sum(name) || is_prod(name) || is_mean(name)) && !job.output_type().is_float();
  if (!exact) return f64;
  return input.is_unsigned() ? u64 : i64;
}

}  // namespace

bool expect_arithmetic(const Job& job) {
  if (expect_count(job)) return true;
  const Type accumulation = job.problem.accumulation_type.value_or(default_accumulation(job));
  return accumulation.is_float() ? expect_floats(job, accumulation) : expect_integers(job, accumulation);
}

}  // namespace cubefold::reference
