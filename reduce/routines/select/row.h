// One row of a top-k problem, as a kernel reads it and writes its results. Internal.
#pragma once

#include <cubefold/reduce/routines/select/kernels.h>
#include <cubefold/reduce/routines/select/keys.h>

namespace cubefold::topk {

/// What every top-k kernel starts from.
struct Frame {
  Frame(const Signature& signature, const Blueprint& blueprint);

  Value number(const Operand& value) const;  ///< In the address type.

  const Signature& signature;
  const Blueprint& blueprint;
  Arguments args;
  Scoring scoring;
};

/// Traces a kernel named for the operation and the routine.
Kernel trace_frame(std::string_view routine, const Signature& signature, const Blueprint& blueprint,
                   const std::function<void(const Frame&)>& body);

class Row {
 public:
  Row(const Frame& frame, const Value& number);

  /// The scores of a whole line.
  Value scores(const Value& position) const {
    return frame_.scoring.score(elements(position, frame_.blueprint.line));
  }
  /// Starts a line that lies some way past this one on its way to a CPU's caches.
  void prefetch_after(const Value& position) const;
  /// Writes an element, and its position, as the outputs' entry `place`.
  void emit(const Value& place, const Value& score, const Value& position) const;
  void emit(const Value& place, const Key& key) const;

 private:
  Value elements(const Value& position, int count) const;
  Value offset(std::size_t operand, const Value& position) const;

  const Frame& frame_;
  Values offsets_;
};

}  // namespace cubefold::topk
