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
  bool sweep = false;  ///< Also times every candidate plan.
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
  Trial chosen;              ///< The plan that the strategy picks.
  std::vector<Trial> sweep;  ///< With Settings::sweep: the chosen plan, then the other candidates.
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

class Bench {
 public:
  /// Throws Invalid, before any timing, if one of the cases makes no sense.
  Bench(Device& device, std::span<const Case> cases, Settings settings);

  /// Takes one of the cases. What goes wrong is recorded, not thrown.
  Measurement measure(const Case& benchmark);

 private:
  Device& device_;
  Settings settings_;
  Inputs inputs_;
  Timer timer_;
};

}  // namespace cubefold::bench
