#include <cubefold/reduce/blocks/walk.h>
#include <cubefold/reduce/routines/dense/kernel.h>
#include <cubefold/reduce/routines/dense/share.h>

namespace cubefold::dense {
namespace {

class DenseKernel {
 public:
  DenseKernel(const Signature& signature, const Blueprint& blueprint)
      : signature_(signature),
        b_(blueprint),
        args_(b_.parameters, signature.types().index),
        lanes_(b_.outputs_per_team()),
        team_(signature, b_.teams, lanes_),
        parts_(StateArray::global(args_, b_.split.states)) {
    Value part;
    block_ = args_[b_.first_cube] + as_address(cube_pos());
    if (b_.split.merge != Merge::None) {
      const Arguments::Division division = args_.divide(block_, b_.split.blocks);
      part = division.quotient;
      block_ = division.remainder;
    }
    if (b_.cube_streams) block_ = b_.cube_streams->at_turn(args_, block_);
    for (int i = 0; i < b_.run; ++i) jobs_.push_back(job(block_ * b_.run + i, part));
  }

  void run() const {
    if (b_.split.merge == Merge::None) return run_whole();
    const Job& job = jobs_[0];
    if (b_.split.merge == Merge::Atomic) {
      return if_else(
          in(Phase::Clear), [&] { finish(job, signature_.identity(lanes_)); },
          [&] { add(job, team_.merge(gather(job))); });
    }
    // One cube alone merges, and would wait for each instruction that no other had fetched. So it goes round
    // the same code again.
    const Variable merges(in(Phase::Merge));
    const StateVariable own(signature_.identity(lanes_));
    loop([&] {
      if_else(merges.get(), [&] { own.set(gather_parts(job)); }, [&] { own.set(gather(job)); });
      own.set(team_.merge(own.get()));
      break_if(merges.get());
      if_(job.is_writer, [&] { parts_.store(place_of(job, job.share.part), own.get()); });
      break_if(!in(Phase::ReduceAndMerge));
      merges.set(is_last_cube(args_.memory(b_.split.counters), block_, args_[b_.split.parts]));
      break_if(!merges.get());
    });
    if_(merges.get(), [&] { finish(job, own.get()); });
  }

 private:
  /// The unit's part in one line of outputs.
  struct Job {
    Value line;
    Value is_writer;
    Share share;
  };

  Value as_address(const Value& value) const { return cast(args_.address(), value); }
  Value in(Phase phase) const { return args_[b_.split.phase] == static_cast<int>(phase); }

  Value line_of_team(const Value& team) const {
    if (!b_.bands) return team;
    const Arguments::Division in_band = args_.divide(team, b_.bands->height);
    const Arguments::Division in_row = args_.divide(in_band.quotient, b_.bands->row_lines);
    const Value row = in_row.quotient * args_[b_.bands->height.value] + in_band.remainder;
    return min(row, args_[b_.bands->rows]) * args_[b_.bands->row_lines.value] + in_row.remainder;
  }

  /// A team past the last output repeats that one's work, since collectives need every unit, and stores
  /// nothing.
  Job job(const Value& turn, const Value& part) const {
    const Value wanted = line_of_team(turn * b_.teams.count() + as_address(team_.number()));
    const Value line =
        b_.teams.count() * b_.run == 1 && !b_.bands ? wanted : min(wanted, args_[b_.kept_lines] - 1);
    Share share = locate_outputs(b_, args_, line);
    share.member = as_address(team_.member());
    share.part = part;
    return {line, team_.member() == 0 && wanted < args_[b_.kept_lines], share};
  }

  /// A plane of one unit is a CPU's, where a whole line costs as much as one of its lanes.
  void run_rows_together() const {
    std::vector<State> rows;
    std::vector<Share> shares;
    Values exists;
    for (const Job& job : jobs_) {
      rows.push_back(gather_lanes(signature_, b_, args_, job.share));
      shares.push_back(job.share);
      exists.push_back(job.is_writer);
    }
    write_results(signature_, b_, args_, shares, fold_rows(signature_, rows), exists);
  }

  void run_whole() const {
    if (b_.teams.plane == 1 && b_.lines == Lines::Parallel && b_.run > 1 && is_power_of_two(b_.run))
      return run_rows_together();
    std::vector<State> states;
    for (const Job& job : jobs_) states.push_back(gather(job));
    for (std::size_t i = 0; i < jobs_.size(); ++i) finish(jobs_[i], team_.merge(states[i]));
  }

  State gather(const Job& job) const { return gather_input(signature_, b_, args_, job.share); }

  /// Where a part's state is stored, so that neighbouring units read neighbouring states.
  Value place_of(const Job& job, const Value& part) const {
    return b_.teams.adjacent ? job.line * args_[b_.split.parts] + part
                             : part * args_[b_.kept_lines] + job.line;
  }

  State gather_parts(const Job& job) const {
    const int team = b_.teams.size;
    const Value stride = constant(args_.address(), team * b_.split.loads);
    const Walk route{job.share.member, args_[b_.split.parts], stride, b_.split.loads, team, b_.split.depth};
    return walk_states(signature_, route, lanes_,
                       [&](const Value& part) { return parts_.load(place_of(job, part)); });
  }

  void finish(const Job& job, const State& state) const {
    if_(job.is_writer, [&] { write_results(signature_, b_, args_, {&job.share, 1}, state); });
  }

  void add(const Job& job, const State& state) const {
    if_(job.is_writer, [&] { add_to_output(signature_, b_, args_, job.share, state); });
  }

  const Signature& signature_;
  const Blueprint& b_;
  Arguments args_;
  int lanes_;
  Team team_;
  StateArray parts_;
  Value block_;
  std::vector<Job> jobs_;
};

}  // namespace

Value Blueprint::Streams::at_turn(const Arguments& args, const Value& turn) const {
  return select(turn < args[length] * count, turn % count * args[length] + turn / count, turn);
}

Blueprint Blueprint::alone(int tile) const {
  Blueprint reading = *this;
  reading.teams.size = reading.depth = 1;
  reading.loads = tile;
  reading.peels = reading.has_edges = false;
  return reading;
}

Blueprint Blueprint::alone_by_elements(int tile) const {
  Blueprint reading = alone(tile);
  reading.line = reading.piece = reading.reduced.axes[0].step = 1;
  for (std::size_t i = 0; i < reads && line > 1; ++i) {
    Patch& patch = reading.operands[i].patch;
    patch = {1, patch.width, patch.item_stride, patch.lane_stride};
  }
  return reading;
}

Kernel dense_kernel(const Signature& signature, const Blueprint& blueprint) {
  return trace(signature.kernel_name(), CubeDim{blueprint.teams.cube, blueprint.resident},
               [&] { DenseKernel(signature, blueprint).run(); });
}

}  // namespace cubefold::dense
