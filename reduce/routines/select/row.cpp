#include <cubefold/reduce/routines/select/row.h>

namespace cubefold::topk {

Frame::Frame(const Signature& signature, const Blueprint& blueprint)
    : signature(signature),
      blueprint(blueprint),
      args(blueprint.parameters, signature.types().index),
      scoring(signature.types().input, signature.traits().ranks.value_or(Direction::Largest)) {}

Value Frame::number(const Operand& value) const {
  const Value* known = std::get_if<Value>(&value.what);
  return known != nullptr ? cast(args.address(), *known) : constant(args.address(), value);
}

Kernel trace_frame(std::string_view routine, const Signature& signature, const Blueprint& blueprint,
                   const std::function<void(const Frame&)>& body) {
  return trace(signature.kernel_name() + '_' + std::string(routine), CubeDim{blueprint.cube},
               [&] { body(Frame(signature, blueprint)); });
}

Row::Row(const Frame& frame, const Value& number) : frame_(frame) {
  Values origins;
  for (const Blueprint::Operand& operand : frame.blueprint.operands)
    origins.push_back(frame.args[operand.origin]);
  offsets_ = locate(frame.args, frame.blueprint.kept, number, origins);
}

Value Row::offset(std::size_t operand, const Value& position) const {
  return offsets_[operand] + position * frame_.args[frame_.blueprint.operands[operand].patch.item_stride];
}

Value Row::elements(const Value& position, int count) const {
  Values lines;
  for (std::size_t i = 0; i < frame_.blueprint.reads; ++i) {
    const Blueprint::Operand& input = frame_.blueprint.operands[i];
    lines.push_back(read_patch(frame_.args, frame_.args.memory(input.memory), offset(i, position),
                               count == 1 ? Patch{} : input.patch));
  }
  return frame_.signature.read(lines);
}

void Row::prefetch_after(const Value& position) const {
  for (std::size_t i = 0; i < frame_.blueprint.reads; ++i) {
    const Blueprint::Operand& input = frame_.blueprint.operands[i];
    if (!input.patch.item_stride.is(1)) continue;
    const Buffer& memory = frame_.args.memory(input.memory);
    prefetch_elements(memory, offset(i, position + cpu_bytes_ahead / memory.type().bytes()),
                      input.patch.items);
  }
}

void Row::emit(const Value& place, const Value& score, const Value& position) const {
  const Blueprint& b = frame_.blueprint;
  const auto memory = [&](std::size_t i) { return frame_.args.memory(b.operands[i].memory); };
  Values results;
  for (const Result kind : frame_.signature.definition().members[0].instruction->traits().results) {
    if (kind == Result::Index) {
      results.push_back(position + frame_.args[b.first_index]);
      continue;
    }
    const Variable element(frame_.scoring.element(score));
    if_(frame_.scoring.is_ambiguous(score), [&] { element.set(elements(position, 1)); });
    results.push_back(element.get());
  }
  Values extras;
  for (std::size_t i = b.reads; i < b.inputs; ++i) extras.push_back(memory(i).load(offsets_[i]));
  const Values outputs = frame_.signature.write(results, extras);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    memory(b.inputs + i).store(offset(b.inputs + i, place), outputs[i]);
}

void Row::emit(const Value& place, const Key& key) const {
  emit(place, key.score, frame_.args[frame_.blueprint.extent] - 1 - key.rank);
}

}  // namespace cubefold::topk
