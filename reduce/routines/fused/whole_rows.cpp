// The kernel in which one team does all the stages of a row.
#include <cubefold/reduce/routines/fused/stages.h>

namespace cubefold::fused {
namespace {

class WholeRows : Stages {
 public:
  using Stages::Stages;

  void run() { b_.partials.empty() ? run_whole(io_.cube()) : run_with_columns(); }

 private:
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
    if (!b_.partials.empty()) prefetch(job(min(block + io_.number(cube_count()), args_[b_.blocks] - 1)));
    for (std::size_t pass = 0; pass < passes_.size(); ++pass)
      finish(pass, teams_[pass].all_reduce(fold(pass, reader, own)), own);
    write(b_.depth > 0 && !passes_.empty() ? reader.for_last_use() : reader, own,
          [&](std::size_t partial, std::size_t load, const Value& terms) {
            const Variable& sum = column_sums_[partial * b_.loads + load];
            sum.set(sum.get() + terms);
          });
  }

  /// Each unit keeps the sums of the columns that it holds. At the end the cube's teams add theirs together.
  void run_with_columns() {
    const Type type = io_.signature.types().accumulation;
    const int line = b_.io.reader.line;
    for (std::size_t i = 0; i < b_.partials.size() * b_.loads; ++i)
      column_sums_.emplace_back(constant(type.line(line), 0));
    for_range(io_.cube(), args_[b_.blocks], io_.number(cube_count()),
              [&](const Value& block) { run_whole(block); });

    const auto adding = sum();
    const Team columns(*adding, {b_.teams.count(), b_.teams.cube, b_.teams.plane, false}, line);
    const Value lines = args_[b_.io.reader.reduced_lines];
    for (std::size_t i = 0; i < column_sums_.size(); ++i) {
      const Value total = columns.reduce({column_sums_[i].get()})[0];
      const Value position = io_.number(b_.teams.member()) + i % b_.loads * b_.teams.size;
      if_(b_.teams.number() == 0 && position < lines,
          [&] { args_.memory(b_.partials[i / b_.loads].sums).store(io_.cube() * lines + position, total); });
      if (b_.teams.count() > 1) cube_barrier();
    }
  }

  std::vector<Variable> column_sums_;  // by partial, then load
};

}  // namespace

void run_whole_rows(const Signature& signature, const Blueprint& blueprint) {
  WholeRows(signature, blueprint).run();
}

}  // namespace cubefold::fused
