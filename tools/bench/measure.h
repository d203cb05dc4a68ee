// Times a case against its limit, and checks what it gave.
#pragma once

#include "bench/cases.h"
#include "bench/inputs.h"
#include "bench/timer.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cubefold::bench {

struct Settings {
  std::string strategy = {};
  bool sweep = false;  ///< Also times every candidate plan, and a sample of those that are pruned.
  std::optional<std::string> cupti_library = {};
  std::int64_t most_checked = max_elements;  ///< Of a dense case with more results, a sample is checked.
};

enum class Verdict : std::uint8_t { Ok, Wrong, Failed, Skipped };

/// How one plan did.
struct Trial {
  std::string plan = {};
  Verdict verdict = Verdict::Ok;
  std::string reason = {};  ///< Why it is not Ok.
  double microseconds = 0;  ///< Where it is Ok or Wrong.

  bool was_timed() const { return verdict == Verdict::Ok || verdict == Verdict::Wrong; }
  bool is_fault() const { return verdict == Verdict::Wrong || verdict == Verdict::Failed; }
};

struct Measurement {
  Trial chosen;  ///< The plan that the strategy picks.
  std::vector<Trial>
      sweep;  ///< With Settings::sweep: the chosen plan, the other candidates, then the sample.
  std::size_t bytes = 0;
  std::size_t workspace_bytes = 0;
  double limit = 0;            ///< In microseconds.
  std::int64_t unchecked = 0;  ///< Elements of the outputs that the rules leave open.
  bool is_sample = false;      ///< Whether only a sample of the results was checked.

  /// The fastest plan of the sweep that gave the right result, if any did.
  const Trial* best() const;
  /// The first plan that failed or gave a wrong result, if any did.
  const Trial* fault() const;
};

/// Up to `count` of the plans, which come best first, in the same order. A plan's odds fall with its rank, so
/// the sample has about as many of the 10th to the 100th as of the 100th to the 1,000th.
std::vector<std::string> sample_plans(std::span<const std::string> plans, std::size_t count,
                                      std::uint64_t seed);

/// Times the case's limit. That of a fused function, a scan, or a keyed or gathered case writes its outputs'
/// bytes, and any other only reads.
double limit_of(Timer& timer, const Case& benchmark, std::span<const TensorSpec> outputs);

class Bench {
 public:
  /// Throws Invalid, before any timing, if one of the cases makes no sense.
  Bench(Device& device, std::span<const Case> cases, Settings settings);

  /// Takes one of the cases. What goes wrong is recorded, not thrown.
  Measurement measure(const Case& benchmark);
  /// Times those plans for one of the cases, and checks no result.
  std::vector<Trial> time_plans(const Case& benchmark, std::span<const std::string> plans);

 private:
  Device& device_;
  Settings settings_;
  Inputs inputs_;
  Timer timer_;
};

}  // namespace cubefold::bench
