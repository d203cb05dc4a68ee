// The data that `check` tries an operation on, and a kernel that reduces it in any way that is to be tested.
// Internal.
#pragma once

#include <cubefold/reduce/operation/signature.h>
#include <cubefold/runtime/device.h>

#include <functional>
#include <string>
#include <vector>

namespace cubefold {

/// For each output or value of the state, [entry][sample].
using SampleResults = std::vector<std::vector<char>>;

/// The value of each run-time scalar, and of each element that a fused write reads.
inline constexpr double sample_scalar = 2;

/// `count` lists of `length` elements, for each input.
class Samples {
 public:
  enum class Kind : std::uint8_t {
    Varied,  ///< The plainest first: small whole numbers, then signs, zeros and fractions, then infinities
             ///< and NaN.
    Finite,  ///< The same without infinities and NaN.
    Tame,    ///< Mostly 1 or -1, so that a long product stays in range.
  };
  Samples(const Signature& signature, Kind kind, int count, int length);

  int count() const { return count_; }
  /// An input as [element][sample], or else as [sample][element]. One that a fused write reads is a single
  /// element.
  std::vector<char> bytes(std::size_t input, bool samples_are_columns) const;
  /// As in "[1, 2]", or "[(1, true), (2, false)]" for two inputs.
  std::string text(int sample, int first, int size) const;

  /// Gives, for a position in the lists, a line of each input's elements, with a sample in each lane.
  using Load = std::function<Values(const Value& position)>;
  using Fold = std::function<State(const Load&)>;
  /// Finishes, on the simulator, the state that `fold` makes of `used` of each sample's elements.
  SampleResults evaluate(int lanes, int used, const Fold& fold) const;
  /// The unfinished states of 1, 2, 4 and so on copies of each sample's first element, as `entries` entries.
  SampleResults doubled_states(int entries) const;

  struct Difference {
    int sample;
    std::string a, b;  ///< All its results.
  };
  /// The first sample whose results differ by more than rounding explains.
  std::optional<Difference> compare(const SampleResults& a, const SampleResults& b) const;
  /// All of one sample's results.
  std::string results_text(const SampleResults& results, int sample) const;

 private:
  /// Sets one entry of each array of results.
  using Store = std::function<void(const Value& entry, const Values&)>;
  using Body = std::function<void(const Load&, const Values& extras, const Store&)>;
  /// Runs `body` for all samples, with an array of results for each type.
  SampleResults simulate(int lanes, const std::vector<Type>& types, int entries, const Body& body) const;

  const Signature& signature_;
  const std::vector<Type>& types_;
  int count_, length_;
  std::vector<std::vector<char>> elements_;  // for each reduced input, [sample][element]
};

}  // namespace cubefold
