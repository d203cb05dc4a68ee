#include <cubefold/reduce/blocks/row_fold.h>
#include <cubefold/reduce/routines/dense/kernel.h>

namespace cubefold::dense {
namespace {

class DenseKernel {
 public:
  DenseKernel(const Signature& signature, const Blueprint& blueprint)
      : signature_(signature),
        b_(blueprint),
        io_(signature, b_.io),
        args_(io_.args),
        lanes_(io_.reader.results()),
        team_(signature, b_.teams, lanes_),
        parts_(StateArray::global(args_, b_.split.states)),
        block_(io_.cube()),
        share_{b_.teams.size, io_.number(team_.member()), b_.loads, b_.depth, b_.tails_depth, b_.tiles} {
    if (const Blueprint::Split& split = b_.split; split.merge != Merge::None) {
      const Arguments::Division division = args_.divide(block_, split.blocks);
      share_.part = {division.quotient, args_[split.parts], args_[split.step], args_[split.span],
                     args_[split.stride]};
      block_ = division.remainder;
    }
    if (b_.streams && b_.streams->of_tiles) share_.reorder = std::bind_front(&DenseKernel::in_streams, this);
    if (b_.streams && !b_.streams->of_tiles) block_ = in_streams(block_);
    for (int i = 0; i < b_.run; ++i) jobs_.push_back(job(block_ * b_.run + i));
  }

  void run() const {
    if (b_.split.merge == Merge::None) return run_whole();
    const Job& job = jobs_[0];
    if (b_.split.merge == Merge::Atomic) {
      return if_else(
          in(Phase::Clear), [&] { finish(job, signature_.identity(lanes_)); },
          [&] { add(job, team_.reduce(fold(job))); });
    }

    // One cube alone merges, and would wait for each instruction that no other had fetched. So it goes round
    // the same code again.
    const Variable merges(in(Phase::Merge));
    const StateVariable own(signature_.identity(lanes_));
    loop([&] {
      if_else(merges.get(), [&] { own.set(fold_parts(job)); }, [&] { own.set(fold(job)); });
      own.set(team_.reduce(own.get()));
      break_if(merges.get());
      if_(job.is_writer, [&] { parts_.store(place_of(job, share_.part->number), own.get()); });
      break_if(!in(Phase::ReduceAndMerge));
      merges.set(is_last_cube(args_.memory(b_.split.counters), block_, args_[b_.split.parts]));
      break_if(!merges.get());
    });
    if_(merges.get(), [&] { finish(job, own.get()); });
  }

 private:
  /// The unit's part in one row.
  struct Job {
    Value number;
    Value is_writer;
    Row row;
  };

  Value in(Phase phase) const { return args_[b_.split.phase] == static_cast<int>(phase); }

  /// The tile or cube to take at this turn.
  Value in_streams(const Value& turn) const {
    const int count = b_.streams->count;
    const Value length = args_[b_.streams->length];
    return select(turn < length * count, turn % count * length + turn / count, turn);
  }

  Value row_of_team(const Value& team) const {
    if (!b_.bands) return team;
    const Arguments::Division in_band = args_.divide(team, b_.bands->height);
    const Arguments::Division in_row = args_.divide(in_band.quotient, b_.bands->row_lines);
    const Value row = in_row.quotient * args_[b_.bands->height.value] + in_band.remainder;
    return min(row, args_[b_.bands->rows]) * args_[b_.bands->row_lines.value] + in_row.remainder;
  }

  /// A team past the last row repeats that one's work, since collectives need every unit, and stores nothing.
  Job job(const Value& turn) const {
    const Value wanted = row_of_team(turn * b_.teams.count() + io_.number(team_.number()));
    const Value number = b_.teams.count() * b_.run == 1 && !b_.bands ? wanted : min(wanted, io_.rows() - 1);
    return {number, team_.member() == 0 && wanted < io_.rows(), io_.row(number)};
  }

  void run_rows_together() const {
    std::vector<State> states;
    std::vector<Row> rows;
    Values exists;
    for (const Job& job : jobs_) {
      states.push_back(fold_row_by_lanes(io_.reader, job.row, share_));
      rows.push_back(job.row);
      exists.push_back(job.is_writer);
    }
    io_.writer.finish(rows, fold_rows(signature_, states), exists);
  }

  void run_whole() const {
    if (folds_rows_together(b_.teams, b_.io.reader.lines, b_.run)) return run_rows_together();
    std::vector<State> states;
    for (const Job& job : jobs_) states.push_back(fold(job));
    for (std::size_t i = 0; i < jobs_.size(); ++i) finish(jobs_[i], team_.reduce(states[i]));
  }

  State fold(const Job& job) const { return fold_row(io_.reader, job.row, share_); }

  /// Where a part's state is stored, so that neighbouring units read neighbouring states.
  Value place_of(const Job& job, const Value& part) const {
    return b_.teams.adjacent ? job.number * args_[b_.split.parts] + part : part * io_.rows() + job.number;
  }

  State fold_parts(const Job& job) const {
    const int team = b_.teams.size;
    const Walk route{share_.member, args_[b_.split.parts], io_.number(team * b_.split.loads), b_.split.loads,
                     team,          b_.split.depth};
    return walk_states(signature_, route, lanes_,
                       [&](const Value& part) { return parts_.load(place_of(job, part)); });
  }

  void finish(const Job& job, const State& state) const {
    if_(job.is_writer, [&] { io_.writer.finish({&job.row, 1}, state); });
  }

  void add(const Job& job, const State& state) const {
    if_(job.is_writer, [&] { io_.writer.add(job.row, state, args_.memory(b_.split.output_words)); });
  }

  const Signature& signature_;
  const Blueprint& b_;
  Io io_;
  const Arguments& args_;
  int lanes_;
  Team team_;
  StateArray parts_;
  Value block_;
  Share share_;
  std::vector<Job> jobs_;
};

}  // namespace

Kernel dense_kernel(const Signature& signature, const Blueprint& blueprint) {
  return trace(signature.kernel_name(), CubeDim{blueprint.teams.cube, blueprint.resident},
               [&] { DenseKernel(signature, blueprint).run(); });
}

}  // namespace cubefold::dense
