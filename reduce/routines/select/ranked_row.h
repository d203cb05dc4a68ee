// One row of a top-k problem as scores, and the writing of its results. Internal.
#pragma once

#include <cubefold/reduce/routines/select/kernels.h>
#include <cubefold/reduce/routines/select/keys.h>

namespace cubefold::topk {

/// What every top-k kernel starts from.
struct Ranking : Io {
  Ranking(const Signature& signature, const topk::Blueprint& blueprint);

  const topk::Blueprint& b;
  Scoring scoring;
};

/// Traces a kernel named for the operation and the routine.
Kernel trace_ranking(std::string_view routine, const Signature& signature, const Blueprint& blueprint,
                     const std::function<void(const Ranking&)>& body);

/// Deals the rows out to the launch's cubes.
void each_row(const Ranking& io, const std::function<void(Value number)>& work);

class RankedRow {
 public:
  RankedRow(const Ranking& io, const Value& number) : io_(io), row_(io.row(number)) {}

  /// The scores of a whole line.
  Value scores(const Value& position) const {
    return io_.scoring.score(io_.reader.read_line(from(position)));
  }
  /// Starts a line that lies some way past this one on its way to a CPU's caches.
  void prefetch_after(const Value& position) const { io_.reader.prefetch_after(from(position).offsets); }

  /// Writes an element, and its position, as the outputs' entry `place`.
  void emit(const Value& place, const Value& score, const Value& position) const;
  void emit(const Value& place, const Key& key) const { emit(place, key.score, io_.count() - 1 - key.rank); }

 private:
  Row from(const Value& position) const { return io_.reader.advanced(row_, position); }

  const Ranking& io_;
  Row row_;
};

}  // namespace cubefold::topk
