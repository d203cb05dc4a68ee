// The kernel in which each cube does one stage on one part of its rows.
#include <cubefold/reduce/blocks/exchange.h>
#include <cubefold/reduce/routines/fused/stages.h>

namespace cubefold::fused {
namespace {

class SplitRows : Stages {
 public:
  using Stages::Stages;

  void run() const {
    const Value stage = args_[split().stage];
    if (b_.abreast)
      return if_else(
          args_[b_.abreast->merges] != 0, [&] { merge_columns(stage); }, [&] { run_launch(stage); });
    if (!split().lag) return run_launch(stage);
    if_else(stage == 0, [&] { zero_counters(); }, [&] { run_with_lag(); });
  }

 private:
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
    const Value first = place.quotient * args_[abreast.lines.value] * lanes_ + place.remainder * columns;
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
    const auto [outer, inner] = args_.divide(chunk, split().blocks.value_or(split().parts));
    const Value block = split().blocks ? inner : outer, part = split().blocks ? outer : inner;
    Job own = job(block);
    const Value span = args_[split().span];
    own.share.part = {part, parts(), span, span, io_.number(b_.teams.size * b_.loads)};
    for (std::size_t each = 0; each <= passes_.size(); ++each) {
      const bool is_for_first_part = each == passes_.size() && b_.io.writer.full_size.empty();
      if_(is_for_first_part ? stage == each && part == 0 : stage == each, [&] { run_stage(each, own); });
    }
  }

  void run_stage(std::size_t stage, Job own) const {
    const TileReader reader = reader_for(own, stage > 0 && stage == passes_.size());
    if (split().lag && stage > 0)
      await(args_.memory(split().counters), counter(stage - 1, own.block), parts());
    for (std::size_t pass = 0; pass < stage; ++pass) finish(pass, merged_parts(pass, own), own);
    if (stage == passes_.size()) return write_part(reader, own);

    const State state = teams_[stage].reduce(fold(stage, reader, own));
    if_(own.exists && b_.teams.member() == 0,
        [&] { states_of(stage).store_line(place_of(own, own.share.part.value().number), state); });
    if (split().lag) publish(args_.memory(split().counters), counter(stage, own.block));
  }

  void write_part(const TileReader& reader, const Job& job) const {
    const auto adding = sum();
    const std::size_t count = b_.partials.size();
    std::vector<Variable> sums;
    for (std::size_t i = 0; i < count; ++i) sums.emplace_back(adding->identity(b_.io.reader.line)[0]);
    write(reader, job, [&](std::size_t partial, std::size_t /*load*/, const Value& terms) {
      sums[partial].set(sums[partial].get() + terms);
    });
    for (std::size_t i = 0; i < count; ++i) {
      const State total =
          Team(*adding, b_.teams, lanes_).reduce(fold_lanes(*adding, {sums[i].get()}, lanes_));
      if_(job.exists && b_.teams.member() == 0, [&] {
        args_.memory(b_.partials[i].sums).store(place_of(job, job.share.part.value().number), total[0]);
      });
    }
  }
};

}  // namespace

void run_split_rows(const Signature& signature, const Blueprint& blueprint) {
  SplitRows(signature, blueprint).run();
}

}  // namespace cubefold::fused
