#include <cubefold/reduce/blocks/writer.h>

namespace cubefold {

TileWriter::Blueprint::Blueprint(ParameterList& list, const ReadPolicy& policy, const Rows& rows,
                                 const Grid& reduced)
    : scalars(rows.scalars),
      lanes(policy.tiling.outputs_per_team),
      count(rows.count),
      into_output(policy.context.problem.into_output) {
  const Problem& problem = policy.context.problem;
  const Layout& layout = problem.layout;
  const LineShape& shape = policy.tiling.shape;
  first_index = list.special("first_index", problem.first_index);
  repeats = list.special("repeats", layout.repeats, 1);
  copies = list.special("copies", layout.copies.extent, 1);
  for (std::size_t i = 0; problem.fill && i < problem.signature->outputs().size(); ++i) {
    const bool is_value = problem.signature->traits().results[i] == Result::Value;
    fills.push_back(
        is_value ? list.constant("fill" + std::to_string(i), problem.signature->outputs()[i], *problem.fill)
                 : -1);
  }
  if (problem.initial)
    initial = list.constant("initial", working_type(problem.signature->outputs()[0]), *problem.initial);
  for (const char* format : problem.signature->errors())
    errors.push_back(list.error("error" + std::to_string(errors.size()), problem.signature->name(), format));

  for (std::size_t i = 0; i < problem.operands.size(); ++i) {
    const TensorOperand& tensor = problem.operands[i];
    if (tensor.role == Role::ElementsOut) {
      const Number& stride = (is_parallel(policy.tiling.lines) ? reduced : rows.kept).axes[0].strides[i];
      const Number lane_stride =
          shape.whole != nullptr ? declare_stride(list, problem, *shape.whole, i, "lane", shape) : Number{};
      const int width = policy.tiling.width;
      full_size.push_back(
          {i,
           rows.memories[i],
           {shape.line, width, stride, lane_stride, shape.line * width > 1 ? policy.alignment(i) : 0},
           list.special(operand_name(problem, i) + "_entry_stride", tensor.entry_stride),
           {}});
    }
    if (tensor.role != Role::Results && tensor.role != Role::StatesOut && tensor.role != Role::Extras)
      continue;
    const std::string name = operand_name(problem, i);
    Patch patch{lanes, 1, {}, {}, lanes > 1 ? policy.alignment(i) : 0};
    if (!is_parallel(policy.tiling.lines)) {
      patch.item_stride = rows.kept.axes[0].strides[i];
    } else if (shape.whole != nullptr) {
      patch.item_stride = declare_stride(list, problem, *shape.whole, i, "lane", shape);
    }
    (tensor.is_output() ? outputs : extras)
        .push_back({i, rows.memories[i], patch, list.special(name + "_entry_stride", tensor.entry_stride),
                    list.special(name + "_copy_stride", copies.is(1) ? 0 : layout.copies.strides[i])});
  }
}

Values TileWriter::read_extras(std::span<const Row> rows) const {
  Values extras;
  for (const PerResult& extra : b_.extras) {
    Values parts;
    for (const Row& row : rows)
      parts.push_back(read_patch(args_, args_.memory(extra.memory), row.offsets[extra.operand], extra.patch,
                                 row.outputs_inside));
    extras.push_back(concat(parts));
  }
  return joined(extras, args_.scalars(b_.scalars));
}

/// The state of the same elements over and over, by doubling.
State TileWriter::repeated(const State& state) const {
  if (b_.repeats.is(1)) return state;
  const StateVariable total(state);
  const StateVariable power(state);
  const Variable more(args_[b_.repeats] - 1);
  loop([&] {
    total.set(select((more.get() & 1) != 0, signature_.combine(total.get(), power.get()), total.get()));
    more.set(more.get() >> 1);
    break_if(more.get() == 0);
    power.set(signature_.combine(power.get(), power.get()));
  });
  return total.get();
}

void TileWriter::each_copy(const PerResult& output, const Value& offset,
                           const std::function<void(const Value&)>& write) const {
  if (b_.copies.is(1)) return write(offset);
  for_range(0, args_[b_.copies], 1,
            [&](const Value& copy) { write(offset + copy * args_[output.copy_stride]); });
}

void TileWriter::store(const Row& row, const PerResult& output, const Value& entry, const Value& line) const {
  const InStage stage("store");
  each_copy(output, row.offsets[output.operand] + args_[output.entry_stride] * entry, [&](const Value& at) {
    write_patch(args_, args_.memory(output.memory), at, output.patch, line, row.outputs_inside);
  });
}

/// `errors` has a lane for each of the row's results.
void TileWriter::report(const Row& row, const Value& errors) const {
  const Value exists = row.outputs_inside.empty() ? constant(boolean, true)
                                                  : iota(errors.type()) < cast(u32, row.outputs_inside);
  const Value all = join_lanes(select(exists, errors, 0), std::bit_or());
  for (std::size_t i = 0; i < b_.errors.size(); ++i)
    if_((all & -all) == 1U << i, [&] { args_.report(b_.errors[i]); });
}

void TileWriter::finish(std::span<const Row> rows, const State& state, const Values& exists) const {
  if (!b_.into_output) return finish_alone(rows, state, exists);
  const Row& row = rows[0];  // segments and keys come one at a time
  if_(row.count > 0, [&] {
    const PerResult& output = b_.outputs[0];
    const Value before = read_patch(args_, args_.memory(output.memory), row.offsets[output.operand],
                                    output.patch, row.outputs_inside);
    Row longer = row;
    longer.count = row.count + 1;
    finish_alone({&longer, 1}, signature_.combine(signature_.lift_result(before), state), exists);
  });
}

void TileWriter::finish_alone(std::span<const Row> rows, const State& state, const Values& exists) const {
  const Values extras = read_extras(rows);
  Value count = rows[0].count.empty() ? args_[b_.count] * args_[b_.repeats] : rows[0].count;
  State whole = repeated(state);
  if (b_.initial >= 0) {
    whole = signature_.combine(
        signature_.lift_result(splat(args_.scalars({b_.initial})[0], whole[0].lanes())), whole);
    count = count + 1;
  }
  Values results = signature_.finish(whole, {count, args_[b_.first_index], rows[0].index_base}, extras);
  for (std::size_t i = 0; i < results.size() && !b_.fills.empty(); ++i) {
    const Slot fill = b_.fills[i / signature_.entries()];
    if (fill >= 0)
      results[i] = select(count == 0, splat(args_.scalars({fill})[0], results[i].lanes()), results[i]);
  }
  const std::size_t entries = signature_.entries();
  for (std::size_t which = 0; which < rows.size(); ++which) {
    const auto own = [&](const Value& line) {
      return slice(line, static_cast<int>(which) * b_.lanes, b_.lanes);
    };
    const Body write = [&] {
      if (!b_.errors.empty()) report(rows[which], own(signature_.errors_in(whole)));
      for (std::size_t i = 0; i < results.size(); ++i)
        store(rows[which], b_.outputs[i / entries], constant(args_.address(), i % entries), own(results[i]));
    };
    exists.empty() ? write() : if_(exists[which], write);
  }
}

void TileWriter::write_entry(const Row& row, const Value& entry, const Values& results) const {
  const Values outputs = signature_.write(results, read_extras({&row, 1}));
  for (std::size_t i = 0; i < outputs.size(); ++i) store(row, b_.outputs[i], entry, outputs[i]);
}

void TileWriter::write_results(const Row& row, const Values& results) const {
  for (std::size_t i = 0; i < results.size(); ++i) {
    const PerResult& output = b_.outputs[i];
    store(row, output, constant(args_.address(), 0),
          splat(cast(args_.memory(output.memory).type(), results[i]), b_.lanes));
  }
}

void TileWriter::write_line(const LoadedLine& place, const Values& lines, Reuse reuse) const {
  const InStage stage("store");
  const std::size_t entries = signature_.entries();
  for (std::size_t i = 0; i < b_.full_size.size() * entries; ++i) {
    const PerResult& output = b_.full_size[i / entries];
    const Buffer& memory = args_.memory(output.memory);
    Patch patch = output.patch;
    if (!place.is_aligned) std::tie(patch.items, patch.alignment) = std::pair(place.items, 0);
    write_patch(args_, memory, place.offsets[output.operand] + args_[output.entry_stride] * (i % entries),
                patch, splat(cast(memory.type(), lines[i]), place.items * patch.width), place.items_inside,
                reuse);
  }
}

void TileWriter::require(const Row& row, std::size_t error, const Value& condition,
                         const Values& integers) const {
  for (int i = 0; i < condition.lanes(); ++i) {
    const auto own = [&](const Value& line) { return line.lanes() > 1 ? lane(line, i) : line; };
    const Value fails = !own(condition);
    if_(row.outputs_inside.empty() ? fails : fails && row.outputs_inside > i,
        [&] { args_.report(b_.errors[error], each(integers, own)); });
  }
}

void TileWriter::add(const Row& row, const State& state, const Buffer& words) const {
  const InStage stage("store");
  const PerResult& output = b_.outputs[0];
  const Value sum = repeated(state)[0];
  each_copy(output, row.offsets[output.operand], [&](const Value& at) {
    add_patch_atomically(args_, args_.memory(output.memory), words, at, output.patch, sum,
                         row.outputs_inside);
  });
}

}  // namespace cubefold
