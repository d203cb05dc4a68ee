#include <cubefold/reduce/blocks/exchange.h>
#include <cubefold/reduce/blocks/row_fold.h>
#include <cubefold/reduce/operation/formula.h>
#include <cubefold/reduce/operations.h>
#include <cubefold/reduce/routines/fused/kernel.h>

namespace cubefold::fused {
namespace {

class FusedKernel {
 public:
  FusedKernel(const Signature& signature, const Blueprint& blueprint)
      : formula_(*signature.formula()),
        passes_(formula_.passes()),
        b_(blueprint),
        io_(signature, b_.io),
        args_(io_.args),
        lanes_(io_.reader.results()),
        place_(signature, b_.teams, lanes_) {
    for (const Formula::Pass& pass : passes_) teams_.emplace_back(*pass.signature, b_.teams, lanes_);
  }

  void run() {
    if (!b_.columns.empty()) return run_with_columns();
    if (!b_.split) return run_whole(io_.cube());
    const Value stage = args_[b_.split->stage];
    if (b_.abreast)
      return if_else(
          args_[b_.abreast->merges] != 0, [&] { merge_columns(stage); }, [&] { run_launch(stage); });
    if (!b_.split->lag) return run_launch(stage);
    if_else(stage == 0, [&] { zero_counters(); }, [&] { run_with_lag(); });
  }

 private:
  /// The unit's part in one row.
  struct Job {
    Value block, number, exists;
    Row row;
    Share share;
    Values known;  ///< As Formula says.
  };

  Row locate(const Value& number) const {
    if (!b_.segments) return io_.row(number);
    const auto [outer, inner] = args_.divide(number, b_.segments->inner);
    const bool is_along = is_parallel(b_.io.reader.lines);
    const Value segment = is_along ? inner : outer, size = args_[b_.segments->size];
    const Row whole = io_.row(is_along ? outer : inner);
    Row row = io_.reader.advanced(whole, segment * size);
    row.offsets.back() = whole.offsets.back();
    for (std::size_t i = 0; i < b_.segments->strides.size(); ++i)
      row.offsets[i] = row.offsets[i] + segment * args_[b_.segments->strides[i]];
    row.count = min(size, io_.count() - segment * size);
    return row;
  }

  Value count_of(const Row& row) const {
    if (b_.abreast) return io_.count() * args_[b_.abreast->columns.value];
    return row.count.empty() ? io_.count() : row.count;
  }

  /// A team past the last row repeats that one's work, since collectives need every unit, and stores nothing.
  Job job(const Value& block) const {
    const Value wanted = block * b_.teams.count() + io_.number(place_.number());
    const bool is_alone = b_.teams.count() == 1;
    const Value number = is_alone ? wanted : min(wanted, args_[b_.rows] - 1);
    const Row row = locate(number);
    return {block,
            number,
            is_alone ? constant(boolean, true) : wanted < args_[b_.rows],
            row,
            {b_.teams.size, io_.number(place_.member()), b_.loads, b_.depth, 1, b_.tiles},
            joined(for_working(io_.writer.read_extras({&row, 1})), {count_of(row)})};
  }

  TileReader reader_for(const Job& job) const {
    return b_.depth == 0 ? hold_row(io_.reader, job.row, job.share) : io_.reader;
  }

  State fold(std::size_t pass, const TileReader& reader, const Job& job) const {
    return fold_row(reader.for_pass(*passes_[pass].signature, passes_[pass].given(job.known)), job.row,
                    job.share);
  }

  /// Adds the pass's results to what is known.
  void finish(std::size_t pass, const State& state, Job& job) const {
    job.known.append(
        passes_[pass].signature->finish(state, {count_of(job.row)}, passes_[pass].given(job.known)));
  }

  void write(const TileReader& reader, const Job& job) const {
    const Formula::Ending& ending = formula_.ending();
    finish_reading(job);
    const Value leads = job.exists && place_.member() == 0;
    if (!b_.io.writer.outputs.empty() || !b_.saved.empty() || !ending.requirements.empty())
      if_(job.share.part ? leads && job.share.part->number == 0 : leads, [&] { write_row(job); });
    if (!b_.io.writer.full_size.empty() || !b_.columns.empty())
      if_(job.exists, [&] { write_lines(reader, job); });
  }

  /// An output may be an input, and a unit with too few lines, or no row, has read another's.
  void finish_reading(const Job& job) const {
    if (b_.teams.cube == 1) return;
    if (passes_.empty() || b_.abreast) return cube_barrier();  // no merging has held the units together
    plane_barrier();
    if (b_.teams.count() > 1) if_(job.block + 1 == args_[b_.blocks], [] { cube_barrier(); });
  }

  void write_lines(const TileReader& reader, const Job& job) const {
    const Formula::Ending& ending = formula_.ending();
    const std::size_t inputs = b_.io.reader.inputs.size();
    const Values given = ending.given(job.known);
    each_line(reader, job.row, job.share, [&](const std::vector<LoadedLine>& lines) {
      for (std::size_t load = 0; load < lines.size(); ++load) {
        const LoadedLine& line = lines[load];
        if_(line.is_valid, [&] {
          const Values values = ending.elements(
              joined(joined(for_working(line.elements.part(0, inputs)), given), {line.indices}));
          io_.writer.write_line(line, values, b_.split || b_.depth > 0 ? Reuse::Streaming : Reuse::Normal);
          for (std::size_t i = 0; i < b_.columns.size(); ++i) {
            const Variable& sum = column_sums_[i * b_.loads + load];
            sum.set(sum.get() + cast(sum.type(), values[b_.columns[i].term]));
          }
        });
      }
    });
  }

  void write_row(const Job& job) const {
    const Formula::Ending& ending = formula_.ending();
    for (std::size_t i = 0; i < ending.requirements.size(); ++i) {
      const Values values = ending.requirements[i](job.known);
      io_.writer.require(job.row, i, values[0], values.part(1, values.size() - 1));
    }
    io_.writer.write_results(job.row, ending.row_outputs(job.known));
    if (!b_.saved.empty())
      StateArray::global(args_, b_.saved).store(job.number, splat(ending.saved(job.known), lanes_));
  }

  /// Cubes that sum columns are too few to keep memory busy by taking turns.
  void prefetch(const Job& next) const {
    each_line(io_.reader, next.row, next.share, [&](const std::vector<LoadedLine>& lines) {
      for (const TileReader::Input& input : b_.io.reader.inputs) {
        for (const LoadedLine& line : lines) {
          if (!input.is_shared) args_.memory(input.memory).prefetch(line.offsets[input.operand]);
        }
      }
    });
  }

  void run_whole(const Value& block) const {
    Job own = job(block);
    const TileReader reader = reader_for(own);
    if (!b_.columns.empty()) prefetch(job(min(block + io_.number(cube_count()), args_[b_.blocks] - 1)));
    for (std::size_t pass = 0; pass < passes_.size(); ++pass)
      finish(pass, teams_[pass].all_reduce(fold(pass, reader, own)), own);
    write(reader, own);
  }

  /// Each unit keeps the sums of the columns that it holds. At the end the cube's teams add theirs together.
  void run_with_columns() {
    const Type type = io_.signature.types().accumulation;
    const int line = b_.io.reader.line;
    for (std::size_t i = 0; i < b_.columns.size() * b_.loads; ++i)
      column_sums_.emplace_back(constant(type.line(line), 0));
    for_range(io_.cube(), args_[b_.blocks], io_.number(cube_count()),
              [&](const Value& block) { run_whole(block); });

    const auto sum = signature_of(ops::sum(), {{type}, {}, {type}, args_.address()});
    const Team column(*sum, {b_.teams.count(), b_.teams.cube, b_.teams.plane, false}, line);
    const Value lines = args_[b_.io.reader.reduced_lines];
    for (std::size_t i = 0; i < column_sums_.size(); ++i) {
      const Value total = column.reduce({column_sums_[i].get()})[0];
      const Value position = io_.number(place_.member()) + i % b_.loads * b_.teams.size;
      if_(place_.number() == 0 && position < lines,
          [&] { args_.memory(b_.columns[i / b_.loads].sums).store(io_.cube() * lines + position, total); });
      if (b_.teams.count() > 1) cube_barrier();
    }
  }

  const Blueprint::Split& split() const { return b_.split.value(); }
  StateArray states_of(std::size_t pass) const { return StateArray::global(args_, split().states[pass]); }
  Value parts() const { return args_[split().parts.value]; }
  Value counter(std::size_t pass, const Value& block) const { return 1 + pass * args_[b_.blocks] + block; }

  /// Where a part's state is stored, so that neighbouring units read neighbouring states.
  Value place_of(const Job& job, const Value& part) const {
    return b_.teams.adjacent ? job.number * parts() + part : part * args_[b_.rows] + job.number;
  }

  void zero_counters() const {
    const Value own = io_.cube() * b_.teams.cube + io_.number(unit_pos());
    if_(own < counter(passes_.size(), io_.number(0)), [&] { args_.memory(split().counters).store(own, 0); });
  }

  void run_with_lag() const {
    const Value ticket = io_.number(take_ticket(args_.memory(split().counters), 0));
    const std::size_t stages = passes_.size() + 1;
    const Value stage = ticket % stages;
    const Value chunk =
        ticket / stages - stage * args_[split().lag.value()];  // which wraps before the stage begins
    if_(chunk < args_[b_.blocks] * parts(), [&] { run_part(stage, chunk); });
  }

  /// Every other launch goes backwards, and so starts with what the one before has left in the caches.
  void run_launch(const Value& stage) const {
    run_part(stage, select((stage & 1) == 0, io_.cube(), args_[b_.blocks] * parts() - 1 - io_.cube()));
  }

  State merged_parts(std::size_t pass, const Job& job) const {
    const auto load = [&](const Value& part) {
      return states_of(pass).load_line(place_of(job, part), lanes_);
    };
    if (b_.abreast) return load(io_.number(0));
    const Walk route{job.share.member, parts(), io_.number(b_.teams.size), 1, b_.teams.size, split().depth};
    return teams_[pass].all_reduce(walk_states(*passes_[pass].signature, route, lanes_, load));
  }

  /// A plane takes each row.
  void merge_columns(const Value& stage) const {
    const Blueprint::Abreast& abreast = b_.abreast.value();
    const int plane = b_.teams.plane;
    const Value member = io_.number(unit_pos() % plane);
    const Value row = io_.cube() * (b_.teams.cube / plane) + io_.number(unit_pos() / plane);
    const Value columns = args_[abreast.columns.value];
    const Arguments::Division place = args_.divide(row, abreast.across);
    const Value first = place.quotient * args_[abreast.pitch] + place.remainder * columns;
    for (std::size_t pass = 0; pass < passes_.size(); ++pass) {
      if_(stage == pass && row < args_[abreast.rows], [&] {
        const Signature& signature = *passes_[pass].signature;
        const Walk route{member, columns * parts(), io_.number(plane), 1, plane, abreast.depth};
        const State own = walk_states(signature, route, 1, [&](const Value& position) {
          const Arguments::Division part = args_.divide(position, abreast.columns);
          return states_of(pass).load(part.quotient * args_[b_.rows] * lanes_ + first + part.remainder);
        });
        const State state = Team(signature, {plane, b_.teams.cube, plane}, 1).all_reduce(own);
        plane_barrier();
        for_range(member, columns, plane,
                  [&](const Value& column) { states_of(pass).store(first + column, state); });
      });
    }
  }

  void run_part(const Value& stage, const Value& chunk) const {
    const auto [block, part] = args_.divide(chunk, split().parts);
    Job own = job(block);
    const Value span = args_[split().span];
    own.share.part = {part, parts(), span, span, io_.number(b_.teams.size * b_.loads)};
    for (std::size_t each = 0; each <= passes_.size(); ++each) {
      const bool is_for_first_part = each == passes_.size() && b_.io.writer.full_size.empty();
      if_(is_for_first_part ? stage == each && part == 0 : stage == each, [&] { run_stage(each, own); });
    }
  }

  void run_stage(std::size_t stage, Job own) const {
    const TileReader reader = reader_for(own);
    if (split().lag && stage > 0)
      await(args_.memory(split().counters), counter(stage - 1, own.block), parts());
    for (std::size_t pass = 0; pass < stage; ++pass) finish(pass, merged_parts(pass, own), own);
    if (stage == passes_.size()) return write(reader, own);

    const State state = teams_[stage].reduce(fold(stage, reader, own));
    if_(own.exists && place_.member() == 0,
        [&] { states_of(stage).store_line(place_of(own, own.share.part.value().number), state); });
    if (split().lag) publish(args_.memory(split().counters), counter(stage, own.block));
  }

  const Formula& formula_;
  const std::vector<Formula::Pass>& passes_;
  const Blueprint& b_;
  Io io_;
  const Arguments& args_;
  int lanes_;
  Team place_;                         // which has no state, and tells only where the unit is
  std::vector<Team> teams_;            // by pass
  std::vector<Variable> column_sums_;  // by column, then load
};

}  // namespace

Kernel fused_kernel(const Signature& signature, const Blueprint& blueprint) {
  return trace(signature.kernel_name(), CubeDim{blueprint.teams.cube, blueprint.resident},
               [&] { FusedKernel(signature, blueprint).run(); });
}

}  // namespace cubefold::fused
