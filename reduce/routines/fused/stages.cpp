#include <cubefold/reduce/operations.h>
#include <cubefold/reduce/routines/fused/stages.h>

namespace cubefold::fused {
namespace {

/// Applies a part of the formula that follows a fold.
Values finished(const Function& part, const Values& arguments) {
  const InStage stage("finish");
  return part(arguments);
}

}  // namespace

Stages::Stages(const Signature& signature, const Blueprint& blueprint)
    : formula_(*signature.formula()),
      passes_(formula_.passes()),
      b_(blueprint),
      io_(signature, b_.io),
      args_(io_.args),
      lanes_(io_.reader.results()) {
  for (const Formula::Pass& pass : passes_) teams_.emplace_back(*pass.signature, b_.teams, lanes_);
}

Row Stages::locate(const Value& number) const {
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

Stages::Column Stages::column(const Job& job, int lane) const {
  const Blueprint::Abreast& abreast = b_.abreast.value();
  const Value wanted = args_.divide(job.number, abreast.lines).remainder * lanes_ + lane;
  const Value last = args_[abreast.across.value] * args_[abreast.columns.value] - 1;
  const auto [row, place] = args_.divide(min(wanted, last), abreast.columns);
  Column own{{job.row.offsets, io_.number(1)}, wanted <= last && place == 0};
  for (std::size_t i = 0; i < abreast.strides.size(); ++i)
    own.row.offsets[i] = own.row.offsets[i] + row * args_[abreast.strides[i]];
  return own;
}

Values Stages::read_extras(const Job& job) const {
  if (!b_.abreast) return io_.writer.read_extras({&job.row, 1});
  std::vector<Row> rows;
  for (int i = 0; i < lanes_; ++i) rows.push_back(column(job, i).row);
  return each(io_.writer.read_extras(rows),
              [&](const Value& x) { return x.lanes() > 1 ? slice(x, 0, lanes_, lanes_) : x; });
}

Value Stages::count_of(const Row& row) const {
  if (b_.abreast) return io_.count() * args_[b_.abreast->columns.value];
  return row.count.empty() ? io_.count() : row.count;
}

Job Stages::job(const Value& block) const {
  const Value wanted = block * b_.teams.count() + io_.number(b_.teams.number());
  const bool is_alone = b_.teams.count() == 1;
  const Value number = is_alone ? wanted : min(wanted, args_[b_.rows] - 1);
  Job own{block,
          number,
          is_alone ? constant(boolean, true) : wanted < args_[b_.rows],
          locate(number),
          {b_.teams.size, io_.number(b_.teams.member()), b_.loads, b_.depth, 1, b_.tiles},
          {}};
  own.known = joined(for_working(read_extras(own)), {count_of(own.row)});
  return own;
}

TileReader Stages::reader_for(const Job& job, bool is_last_use) const {
  const TileReader reader = is_last_use ? io_.reader.for_last_use() : io_.reader;
  return b_.depth == 0 ? hold_row(reader, job.row, job.share) : reader;
}

State Stages::fold(std::size_t pass, const TileReader& reader, const Job& job) const {
  return fold_row(reader.for_pass(*passes_[pass].signature, finished(passes_[pass].given, job.known)),
                  job.row, job.share);
}

void Stages::finish(std::size_t pass, const State& state, Job& job) const {
  job.known.append(
      passes_[pass].signature->finish(state, {count_of(job.row)}, finished(passes_[pass].given, job.known)));
}

void Stages::write(const TileReader& reader, const Job& job, const AddTerms& add) const {
  const Formula::Ending& ending = formula_.ending();
  finish_reading(job);
  const Value leads = job.exists && b_.teams.member() == 0;
  if (!b_.io.writer.outputs.empty() || !b_.saved.empty() || !ending.requirements.empty())
    if_(job.share.part ? leads && job.share.part->number == 0 : leads, [&] { write_row(job); });
  if (!b_.io.writer.full_size.empty() || !b_.partials.empty())
    if_(job.exists, [&] { write_lines(reader, job, add); });
}

/// An output may be an input, and a unit with too few lines, or no row, has read another's.
void Stages::finish_reading(const Job& job) const {
  if (b_.teams.cube == 1) return;
  if (passes_.empty() || b_.abreast) return cube_barrier();  // no merging has held the units together
  plane_barrier();
  if (b_.teams.count() > 1) if_(job.block + 1 == args_[b_.blocks], [] { cube_barrier(); });
}

void Stages::write_lines(const TileReader& reader, const Job& job, const AddTerms& add) const {
  const Formula::Ending& ending = formula_.ending();
  const std::size_t inputs = b_.io.reader.inputs.size();
  const Values given = finished(ending.given, job.known);
  each_line(reader, job.row, job.share, [&](const std::vector<LoadedLine>& lines) {
    for (std::size_t load = 0; load < lines.size(); ++load) {
      const LoadedLine& line = lines[load];
      if_(line.is_valid, [&] {
        const Values values =
            finished(ending.elements,
                     joined(joined(for_working(line.elements.part(0, inputs)), given), {line.indices}));
        io_.writer.write_line(line, values, b_.split || b_.depth > 0 ? Reuse::Streaming : Reuse::Normal);
        for (std::size_t i = 0; i < b_.partials.size(); ++i)
          add(i, load,
              splat(cast(io_.signature.types().accumulation, values[b_.partials[i].term]), line.items));
      });
    }
  });
}

void Stages::write_row(const Job& job) const {
  const Formula::Ending& ending = formula_.ending();
  for (std::size_t i = 0; i < ending.requirements.size(); ++i) {
    const Values values = finished(ending.requirements[i], job.known);
    io_.writer.require(job.row, i, values[0], values.part(1, values.size() - 1));
  }
  if (!b_.saved.empty())
    StateArray::global(args_, b_.saved).store(job.number, splat(finished(ending.saved, job.known), lanes_));

  const Values results = splat(finished(ending.row_outputs, job.known), lanes_);
  if (!b_.abreast) return io_.writer.write_results(job.row, results);
  for (int i = 0; i < lanes_ && !results.empty(); ++i) {
    const Column own = column(job, i);
    if_(own.is_first, [&] {
      io_.writer.write_results(own.row, each(results, [&](const Value& line) { return lane(line, i); }));
    });
  }
}

std::shared_ptr<const Signature> Stages::sum() const {
  const Type type = io_.signature.types().accumulation;
  return signature_of(ops::sum(), {{type}, {}, {type}, args_.address()});
}

Kernel fused_kernel(const Signature& signature, const Blueprint& blueprint) {
  return trace(signature.kernel_name(), CubeDim{blueprint.teams.cube, blueprint.resident},
               [&] { (blueprint.split ? run_split_rows : run_whole_rows)(signature, blueprint); });
}

}  // namespace cubefold::fused
