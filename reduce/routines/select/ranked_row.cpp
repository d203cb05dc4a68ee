#include <cubefold/reduce/routines/select/ranked_row.h>

namespace cubefold::topk {

Ranking::Ranking(const Signature& signature, const topk::Blueprint& blueprint)
    : Io(signature, blueprint.io),
      b(blueprint),
      scoring(signature.types().input, signature.traits().ranks.value_or(Direction::Largest)) {}

Kernel trace_ranking(std::string_view routine, const Signature& signature, const Blueprint& blueprint,
                     const std::function<void(const Ranking&)>& body) {
  return trace(signature.kernel_name() + '_' + std::string(routine), CubeDim{blueprint.cube},
               [&] { body(Ranking(signature, blueprint)); });
}

void each_row(const Ranking& io, const std::function<void(Value)>& work) {
  for_range(io.number(cube_pos()), io.rows(), io.number(cube_count()), work);
}

void RankedRow::emit(const Value& place, const Value& score, const Value& position) const {
  Values results;
  for (const Result kind : io_.signature.results()) {
    if (kind == Result::Index) {
      results.push_back(from(position).offsets.back());
      continue;
    }
    const Variable element(io_.scoring.element(score));
    if_(io_.scoring.is_ambiguous(score),
        [&] { element.set(io_.reader.by_elements().read_line(from(position))); });
    results.push_back(element.get());
  }
  io_.writer.write_entry(row_, place, results);
}

}  // namespace cubefold::topk
