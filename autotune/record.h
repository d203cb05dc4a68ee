// What a tuning found: the winner, and every candidate's timings.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cubefold {

/// How one candidate did.
struct Standing {
  enum class Status : std::uint8_t {
    Finalist,  ///< Right, and timed in every round.
    Dropped,   ///< Right, and too slow to be timed further.
    Wrong,
    Failed,  ///< It did not compile or launch.
  };

  std::string name;
  Status status = Status::Finalist;
  std::string reason = {};  ///< Why it is Wrong or Failed.
  std::vector<double> microseconds = {};

  /// The lower of the middle two, since noise only adds. Nothing if it was never timed.
  std::optional<double> median() const;
};
std::string_view to_string(Standing::Status status);

struct Record {
  std::string key;
  std::string version;  ///< Of the candidates.
  std::string device;   ///< The model.
  std::string driver;
  std::string sample;                ///< What was timed, in the contest's words.
  std::uint64_t sample_bytes = 0;    ///< The size of its inputs and outputs.
  std::string winner;                ///< Empty if no candidate gave the right result.
  std::vector<std::string> kernels;  ///< The hashes of the winner's IR.
  double milliseconds = 0;           ///< What the tuning took.
  std::vector<Standing> candidates;  ///< The winner first, and the others by how far they came.

  // These tell apart the records of one key and model. Those of cubefold 0.1.0 have neither.
  std::string parallelism = {};  ///< "2 threads", or "132 multiprocessors".
  std::string build = {};        ///< A hash of the compiler, cubefold's own code and `version`.
};

/// Room for thousands of candidates. A longer text is not parsed.
inline constexpr std::size_t max_record_bytes = std::size_t{2} << 20;

std::string to_json(const Record& record);
/// Nothing, if the text is not what to_json gives.
std::optional<Record> parse_record(std::string_view json);

}  // namespace cubefold
