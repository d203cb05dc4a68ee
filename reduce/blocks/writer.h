// The tile writer: finishes states, applies a fused write, and stores a row's results in every output.
// Internal.
#pragma once

#include <cubefold/reduce/blocks/reader.h>
#include <cubefold/reduce/blocks/rows.h>

namespace cubefold {

class TileWriter {
 public:
  /// An output, or an input that a fused write reads.
  struct PerResult {
    std::size_t operand;
    Slot memory;
    Patch patch;
    Number entry_stride, copy_stride;

    friend auto operator<=>(const PerResult&, const PerResult&) = default;
  };

  struct Blueprint {
    Blueprint(ParameterList& list, const ReadPolicy& policy, const Rows& rows, const Grid& reduced);

    std::vector<PerResult> extras, outputs;
    std::vector<PerResult> full_size;  ///< Their patches lie as the lines that are read do.
    std::vector<Slot> scalars;
    int lanes;  ///< A row's results in each output.
    Number count, first_index;
    Number repeats, copies;  ///< As in Layout.
    std::vector<ErrorSite> errors;
    std::vector<Slot> fills;  ///< For each output, or -1. It is empty if there is no fill.
    Slot initial = -1;
    bool into_output;

    friend auto operator<=>(const Blueprint&, const Blueprint&) = default;
  };

  TileWriter(const Signature& signature, const Blueprint& blueprint, const Arguments& args)
      : signature_(signature), b_(blueprint), args_(args) {}

  /// The state has the lanes of one row after another, since finishing them together costs a CPU no more than
  /// one. Only those for which `exists` holds are written, or all if it is empty.
  void finish(std::span<const Row> rows, const State& state, const Values& exists = {}) const;
  /// Writes one of a row's k entries, from results that a routine found by its own means.
  void write_entry(const Row& row, const Value& entry, const Values& results) const;
  /// Adds a sum's state to the output atomically. `words` is that output as unsigned integers.
  void add(const Row& row, const State& state, const Buffer& words) const;

  /// A lane for each result of each extra input, and then the scalars.
  Values read_extras(std::span<const Row> rows) const;

  // For fused functions and scans. Values are rounded to the outputs' types here, and a scalar stands for a
  // line.
  void write_results(const Row& row, const Values& results) const;
  void write_line(const LoadedLine& place, const Values& lines, Reuse reuse) const;
  /// Reports one of the signature's errors for a result of the row whose condition fails, with the integers.
  void require(const Row& row, std::size_t error, const Value& condition, const Values& integers) const;

 private:
  void finish_alone(std::span<const Row> rows, const State& state, const Values& exists) const;
  State repeated(const State& state) const;
  void each_copy(const PerResult& output, const Value& offset,
                 const std::function<void(const Value&)>& write) const;
  void store(const Row& row, const PerResult& output, const Value& entry, const Value& line) const;
  void report(const Row& row, const Value& errors) const;

  const Signature& signature_;
  const Blueprint& b_;
  const Arguments& args_;
};

}  // namespace cubefold
