// How an unfinished state lies in a tensor of i64 words. Its values come first, then its count, and then a
// tag that tells what made it. If indices show in the results, the last two words are the chunk's first index
// and the one past its last. Internal.
#pragma once

#include <cubefold/reduce/state.h>

#include <array>

namespace cubefold {

/// A kernel that merges stored states keeps a summary beside the state: the count, the faults that it has
/// seen, and the range of the indices.
class StoredStates {
 public:
  /// `faults` has a bit for each of these.
  static constexpr std::array<const char*, 2> errors{
      "these states were made by another operation, or with other parameters or types: give every step the "
      "same",
      "the indices of these states' chunks overlap: give each chunk the first_index that it has in the "
      "whole"};

  StoredStates(std::vector<Type> state, std::uint64_t tag, bool has_indices)
      : state_(std::move(state)), tag_(tag), has_indices_(has_indices) {}

  std::size_t words() const { return state_.size() + (has_indices_ ? 4 : 2); }

  /// The summary of one chunk's elements.
  State summary(const Value& count, const Value& first_index) const;
  State empty_summary() const;
  State combine_summaries(const State& a, const State& b) const;
  static Value count(const State& summary) { return summary[0]; }
  Value faults(const State& summary) const;

  /// From a state with its summary after it to words, and back.
  Values to_words(const State& state) const;
  State from_words(const Values& words) const;

 private:
  std::vector<Type> state_;
  std::uint64_t tag_;
  bool has_indices_;
};

}  // namespace cubefold
