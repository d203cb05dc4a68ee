#include <cubefold/reduce/blocks/addressing.h>
#include <cubefold/reduce/blocks/atomics.h>

namespace cubefold {
namespace {

bool is_dense(const Patch& patch) {
  return (patch.width == 1 || patch.lane_stride.is(1)) &&
         (patch.items == 1 || patch.item_stride.is(patch.width));
}

/// An addend that is too small is swapped in instead.
void add_atomically(const Buffer& memory, const Buffer& words, const Value& at, const Value& value) {
  const Body add = [&] { memory.atomic_add(at, value); };
  if (value.type() != f32) return add();
  if_else(!is_too_small_for_atomics(value), add, [&] {
    const Variable expected(constant(u32, 0));
    loop([&] {
      break_if(value == 0);
      const Value found = words.atomic_compare_exchange(at, expected.get(),
                                                        bitcast(u32, bitcast(f32, expected.get()) + value));
      break_if(found == expected.get());
      expected.set(found);
    });
  });
}

void each_lane_inside(const Arguments& args, const Value& offset, const Patch& patch, const Value& line,
                      const Value& items_inside,
                      const std::function<void(const Value&, const Value&)>& write) {
  for (int i = 0; i < patch.items; ++i) {
    const Body write_lane = [&] {
      write(i == 0 ? offset : offset + args[patch.item_stride] * i, lane(line, i));
    };
    if (i == 0 || items_inside.empty()) {
      write_lane();
    } else {
      if_(items_inside > i, write_lane);
    }
  }
}

}  // namespace

Values locate(const Arguments& args, const Grid& grid, const Value& position, const Values& offsets) {
  Values located = offsets;
  Value rest = position;
  for (const Grid::Axis& axis : grid.axes) {
    Value coordinate = rest;
    if (&axis != &grid.axes.back()) {
      const Arguments::Division division = args.divide(rest, axis.extent);
      coordinate = division.remainder;
      rest = division.quotient;
    }
    coordinate = coordinate * axis.step;
    for (std::size_t i = 0; i < located.size(); ++i) {
      if (!axis.strides[i].is(0)) located[i] = located[i] + coordinate * args[axis.strides[i]];
    }
  }
  return located;
}

Value offsets_in(const Arguments& args, const Patch& patch, const Value& first) {
  const Value items = row_numbers(args.address(), patch.items, patch.width);
  const Value lanes = iota(items.type()) - items * patch.width;
  return first + items * args[patch.item_stride] + lanes * args[patch.lane_stride];
}

Value read_patch(const Arguments& args, const Buffer& memory, const Value& offset, const Patch& patch,
                 const Value& items_inside, Reuse reuse) {
  if (is_dense(patch)) {
    const Value count = items_inside.empty() || patch.items == 1 ? Value() : items_inside * patch.width;
    return memory.load(offset, patch.items * patch.width, {patch.alignment, count, reuse});
  }
  if (patch.items == 1 && patch.lane_stride.is(0)) return splat(memory.load(offset), patch.width);
  if (patch.items == 1) return read_patch(args, memory, offset, {patch.width, 1, patch.lane_stride, {}});
  Values rows;
  const Patch row{1, patch.width, {}, patch.lane_stride};
  for (int i = 0; i < patch.items; ++i) {
    if (i > 0 && patch.item_stride.is(0)) {
      rows.push_back(rows[0]);
      continue;
    }
    const Value item = items_inside.empty() ? constant(args.address(), i) : min(items_inside - 1, i);
    rows.push_back(read_patch(args, memory, offset + item * args[patch.item_stride], row));
  }
  return concat(rows);
}

void write_patch(const Arguments& args, const Buffer& memory, const Value& offset, const Patch& patch,
                 const Value& line, const Value& items_inside, Reuse reuse) {
  if (patch.items * patch.width > 1 && is_dense(patch))
    return memory.store(offset, line, {patch.alignment, items_inside, reuse});
  if (patch.width > 1) {
    for (int i = 0; i < patch.items; ++i)
      write_patch(args, memory, offset + args[patch.item_stride] * i, {patch.width, 1, patch.lane_stride, {}},
                  slice(line, i * patch.width, patch.width));
    return;
  }
  each_lane_inside(args, offset, patch, line, items_inside,
                   [&](const Value& at, const Value& value) { memory.store(at, value); });
}

void add_patch_atomically(const Arguments& args, const Buffer& memory, const Buffer& words,
                          const Value& offset, const Patch& patch, const Value& line,
                          const Value& items_inside) {
  each_lane_inside(args, offset, patch, line, items_inside,
                   [&](const Value& at, const Value& value) { add_atomically(memory, words, at, value); });
}

void prefetch_elements(const Buffer& memory, const Value& first, int count) {
  constexpr int cache_line_bytes = 64;
  for (int i = 0; i < count; i += cache_line_bytes / memory.type().bytes()) memory.prefetch(first + i);
}

Value row_numbers(Type type, int items, int width) {
  Values rows;
  for (int i = 0; i < items; ++i) rows.push_back(constant(type.line(width), i));
  return concat(rows);
}

}  // namespace cubefold
