// What a unit does with its share of a row in each stage of a fused function. Internal.
#pragma once

#include <cubefold/reduce/blocks/row_fold.h>
#include <cubefold/reduce/operation/formula.h>
#include <cubefold/reduce/routines/fused/kernel.h>

namespace cubefold::fused {

/// The unit's part in one row.
struct Job {
  Value block, number, exists;
  Row row;
  Share share;
  Values known;  ///< As Formula says.
};

/// The base of the kernels for whole rows and for split ones.
class Stages {
 public:
  Stages(const Signature& signature, const Blueprint& blueprint);

 protected:
  /// A team past the last row repeats that one's work, since collectives need every unit, and stores nothing.
  Job job(const Value& block) const;
  /// It has loaded the job's share, if that is one tile.
  TileReader reader_for(const Job& job, bool is_last_use = false) const;
  State fold(std::size_t pass, const TileReader& reader, const Job& job) const;
  /// Adds the pass's results to what is known.
  void finish(std::size_t pass, const State& state, Job& job) const;

  /// Takes a line of terms for one of Blueprint::partials, from one of a tile's loads.
  using AddTerms = std::function<void(std::size_t partial, std::size_t load, const Value& terms)>;
  void write(const TileReader& reader, const Job& job, const AddTerms& add) const;
  /// What adds those terms up.
  std::shared_ptr<const Signature> sum() const;

  const Formula& formula_;
  const std::vector<Formula::Pass>& passes_;
  const Blueprint& b_;
  Io io_;
  const Arguments& args_;
  int lanes_;
  std::vector<Team> teams_;  ///< By pass.

 private:
  /// Where rows lie side by side: one lane of a job.
  struct Column {
    Row row;  ///< Its operands that have a value for each row are at that of this column's.
    Value is_first;
  };

  Row locate(const Value& number) const;
  Column column(const Job& job, int lane) const;
  Value count_of(const Row& row) const;
  Values read_extras(const Job& job) const;
  void finish_reading(const Job& job) const;
  void write_lines(const TileReader& reader, const Job& job, const AddTerms& add) const;
  void write_row(const Job& job) const;
};

/// These trace the body of the kernel.
void run_whole_rows(const Signature& signature, const Blueprint& blueprint);
void run_split_rows(const Signature& signature, const Blueprint& blueprint);

}  // namespace cubefold::fused
