#include <cubefold/reduce/routines/select/items.h>

namespace cubefold::topk {
namespace {

Items whole(const Frame& frame, const Value& size, int line, std::function<Value(const Value&)> scores) {
  return {size,
          line,
          frame.number(0),
          (size + (line - 1)) / line,
          [line](const Value& number) { return number * line; },
          std::move(scores)};
}

}  // namespace

Items whole_row(const Frame& frame, const Row& row) {
  return whole(frame, frame.args[frame.blueprint.extent], frame.blueprint.line,
               [&row](const Value& at) { return row.scores(at); });
}

Items whole_level(const Frame& frame, const Blueprint::Level& level, const Value& row, int line) {
  const Buffer& memory = frame.args.memory(level.memory);
  const Value start = row * frame.args[level.size];
  const int alignment = std::min(std::min(line, Blueprint::level_line) * memory.type().bytes(), 16);
  return whole(frame, frame.args[level.size], line, [=, &frame](const Value& at) {
    return frame.scoring.score(memory.load(start + at, line, {alignment}));
  });
}

void keep_groups(const Frame& frame, Items& items, const Blueprint::Level& above, const Buffer& groups,
                 const Value& listed) {
  const Value shift = frame.args[above.group_shift];
  const Value grouped = frame.args[above.size];
  const Value left_over = ((items.size - 1) >> shift) + 1 - grouped;
  for_range(frame.number(unit_pos()), left_over, cube_dim(),
            [&](const Value& i) { groups.store(listed + i, grouped + i); });
  cube_barrier();

  items.end = ((listed + left_over) << shift) / items.line;
  items.position = [groups, shift, line = items.line](const Value& number) {
    const Value member = number * line;
    return (groups.load(member >> shift) << shift) + (member & ((1 << shift) - 1));
  };
}

}  // namespace cubefold::topk
