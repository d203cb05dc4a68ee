#include <cubefold/reduce/routines/keyed/column.h>

namespace cubefold::keyed {

Column Column::of_vector(const Problem& problem, std::size_t operand) {
  const TensorSpec& spec = problem.operands[operand].spec;
  return {{Binding::From::Operand, operand}, spec.type, -span_of(spec).begin, strides_of(spec)[0]};
}

Column Column::of_rows(const Problem& problem, std::size_t operand) {
  const Layout& layout = problem.layout;
  const TensorSpec& spec = problem.operands[operand].spec;
  return {{Binding::From::Operand, operand},
          spec.type,
          layout.origins[operand] - span_of(spec).begin,
          layout.reduced[0].strides[operand],
          static_cast<int>(layout.kept[0].extent),
          layout.kept[0].strides[operand]};
}

ColumnSlot::ColumnSlot(ParameterList& list, const std::string& name, Op kind, const Column& column)
    : memory(list.memory(name, kind, column.type, column.memory)),
      origin(list.special(name + "_origin", column.origin)),
      patch{1, column.width,
            list.special(name + "_stride", column.stride, column.stride == 2 ? 2 : column.width),
            list.special(name + "_lane_stride", column.lane_stride, 1)} {
  const int bytes = column.type.bytes() * column.width;
  if (column.memory.from == Binding::From::Workspace && column.width > 1)
    patch.alignment = std::min(bytes & -bytes, line_alignment);
}

Value ColumnSlot::load(const Arguments& args, const Value& position) const {
  const InStage stage("load");
  return read_patch(args, args.memory(memory), args[origin] + position * args[patch.item_stride], patch);
}

void ColumnSlot::store(const Arguments& args, const Value& position, const Value& row) const {
  const InStage stage("store");
  write_patch(args, args.memory(memory), args[origin] + position * args[patch.item_stride], patch,
              cast(args.memory(memory).type(), row));
}

void ColumnSlot::prefetch(const Arguments& args, const Value& position) const {
  args.memory(memory).prefetch(args[origin] + position * args[patch.item_stride]);
}

KeyReader::Blueprint::Blueprint(ParameterList& list, const std::string& name, const Column& keys,
                                std::int64_t size, const std::string* operation)
    : keys(list, name, Op::Input, keys), size(list.number(name + "_size", size)) {
  if (operation != nullptr)
    error = list.error(name, *operation, "a key is {}, and the size is {}: use keys below the size");
}

KeyReader::KeyReader(const Blueprint& blueprint, const Arguments& args)
    : b_(blueprint), args_(args), greatest_(lowest(args.memory(b_.keys.memory).type())) {}

Value KeyReader::load(const Value& position) const {
  const Value key = b_.keys.load(args_, position);
  if (b_.error) greatest_.set(max(greatest_.get(), key));
  const Type type = key.type().bytes() > 4 ? u64 : u32;
  return cast(u32, min(cast(type, key), cast(type, args_[b_.size])));
}

void KeyReader::report() const {
  if (!b_.error) return;
  const Value key = greatest_.get(), size = args_[b_.size];
  if_(key >= cast(key.type(), size), [&] { args_.report(*b_.error, {key, size}); });
}

}  // namespace cubefold::keyed
