#include <cubefold/reduce/routines/select/items.h>

namespace cubefold::topk {
namespace {

Items whole(const Ranking& io, const Value& size, int line, std::function<Value(const Value&)> scores) {
  return {size,
          line,
          io.number(0),
          (size + (line - 1)) / line,
          [line](const Value& number) { return number * line; },
          std::move(scores)};
}

}  // namespace

Items whole_row(const Ranking& io, const RankedRow& row) {
  return whole(io, io.count(), io.b.line, [&row](const Value& at) { return row.scores(at); });
}

Items whole_level(const Ranking& io, const Blueprint::Level& level, const Value& row, int line) {
  const Buffer& memory = io.args.memory(level.memory);
  const Value start = row * io.args[level.size];
  const int alignment = std::min(std::min(line, Blueprint::level_line) * memory.type().bytes(), 16);
  return whole(io, io.args[level.size], line, [=, &io](const Value& at) {
    return io.scoring.score(memory.load(start + at, line, {alignment}));
  });
}

void keep_groups(const Ranking& io, Items& items, const Blueprint::Level& above, const Buffer& groups,
                 const Value& listed) {
  const Value shift = io.args[above.group_shift];
  const Value grouped = io.args[above.size];
  const Value left_over = ((items.size - 1) >> shift) + 1 - grouped;
  for_range(io.number(unit_pos()), left_over, cube_dim(),
            [&](const Value& i) { groups.store(listed + i, grouped + i); });
  cube_barrier();

  items.end = ((listed + left_over) << shift) / items.line;
  items.position = [groups, shift, line = items.line](const Value& number) {
    const Value member = number * line;
    return (groups.load(member >> shift) << shift) + (member & ((1 << shift) - 1));
  };
}

}  // namespace cubefold::topk
