#include <cubefold/reduce/blocks/exchange.h>
#include <cubefold/reduce/routines/scan/tile.h>

namespace cubefold::scan {
namespace {

class ScanKernel {
 public:
  ScanKernel(const Signature& signature, const Blueprint& blueprint)
      : b_(blueprint),
        io_(signature, b_.io),
        args_(io_.args),
        carry_{signature, b_.restarts.has_value()},
        lanes_(io_.reader.results()),
        team_(carry_, b_.teams, lanes_) {}

  void run() const {
    if (!b_.split) {
      const RowLines row = lines_of(rows_of(io_.cube()));
      walk({row, io_.number(0), row.most(), true}, b_.depth, {});
      return;
    }
    const Value phase = args_[split().phase];
    const auto in = [&](Phase wanted) { return phase == static_cast<int>(wanted); };
    if (split().lag)
      return if_else(in(Phase::ZeroCounters), [&] { zero_counters(); }, [&] { run_with_lag(); });
    if_(in(Phase::Fold), [&] { fold_part(part_at(io_.cube())); });
    // It goes backwards, and so starts with what the folding has left in the caches.
    if_(in(Phase::Scan), [&] { scan_part(part_at(chunks() - 1 - io_.cube())); });
    if (levels() == 1) return;
    if_(phase >= static_cast<int>(Phase::Raise), [&] {
      const Value blocks = args_[split().blocks];
      raise(rows_of(io_.cube() % blocks), cast(u32, phase) - static_cast<int>(Phase::Raise),
            io_.cube() / blocks);
    });
  }

 private:
  /// The rows of one cube, and among them that of the unit's team.
  struct Block {
    Value number;
    Value row, exists;
  };
  struct Part {
    Block block;
    Value number;
  };
  /// Some lines of a row, to fold or to scan.
  struct Lines {
    const RowLines& row;
    Value first, end;
    bool writes;
  };

  Block rows_of(const Value& block) const {
    if (b_.teams.count() == 1) return {block, block, constant(boolean, true)};
    const Value wanted = block * b_.teams.count() + io_.number(team_.team());
    return {block, min(wanted, io_.rows() - 1), wanted < io_.rows()};
  }

  RowLines lines_of(const Block& block) const { return {io_, b_, io_.row(block.row), block.exists}; }

  /// Gives the lines' state. Loops nest as in a Walk, so that accuracy does not decay along the row.
  State walk(const Lines& lines, int depth, const State& before) const {
    if (depth == 0) {
      const Tile tile(io_, b_, team_, lines.row, lines.first);
      return lines.writes ? tile.scan(before) : tile.fold();
    }
    const std::int64_t step = std::int64_t{b_.teams.size} * b_.loads << (6 * (depth - 1));
    const StateVariable total(carry_.identity(lanes_));
    for_range(lines.first, lines.end, step, [&](const Value& first) {
      const Lines inner{lines.row, first, min(first + step, lines.end), lines.writes};
      const State state = walk(inner, depth - 1, carry_.join(before, total.get()));
      total.set(carry_.join(total.get(), state));
    });
    return total.get();
  }

  // Split rows.

  const Blueprint::Split& split() const { return b_.split.value(); }
  int levels() const { return static_cast<int>(split().levels.size()) - 1; }
  Value chunks() const { return args_[split().blocks] * args_[split().parts]; }

  /// Neighbouring cubes take neighbouring memory.
  Part part_at(const Value& chunk) const {
    const auto [outer, inner] = args_.divide(chunk, split().inner);
    return b_.teams.adjacent ? Part{rows_of(outer), inner} : Part{rows_of(inner), outer};
  }

  Lines lines_of(const Part& part, const RowLines& row, bool writes) const {
    const Value first = part.number * args_[split().span];
    return {row, first, min(first + args_[split().span], row.most()), writes};
  }

  /// Numbers the nodes of a row's tree, level by level.
  Value node(const Value& level, const Value& position) const {
    Value first = io_.number(0);
    for (int i = 1; i <= levels(); ++i) first = select(level == i, args_[split().levels[i]], first);
    return first + position;
  }

  StateArray totals() const { return StateArray::global(args_, split().totals); }
  Value place_of(const Block& block, const Value& node) const {
    return b_.teams.adjacent ? block.row * args_[split().levels.back()] + node
                             : node * io_.rows() + block.row;
  }
  void store(const Block& block, const Value& node, const State& total) const {
    if_(block.exists && team_.member() == 0, [&] { totals().store(place_of(block, node), total); });
  }

  void fold_part(const Part& part) const {
    const RowLines row = lines_of(part.block);
    store(part.block, part.number, walk(lines_of(part, row, false), b_.depth, {}));
  }

  /// Makes a node from its children at `level`.
  void raise(const Block& block, const Value& level, const Value& parent) const {
    const State total = team_.total(radix, [&](const Value& child) {
      const State state =
          totals().load(place_of(block, node(level, parent * radix + io_.number(child % radix))));
      return select(child < radix, state, carry_.identity(lanes_));
    });
    store(block, node(level + 1, parent), total);
  }

  /// The position at some level of the node that a part lies under.
  Value ancestor(const Part& part, const Value& level) const {
    return part.number >> io_.number(level * radix_bits);
  }

  /// That of the earlier siblings of each of its ancestors, from the top down.
  State state_before(const Part& part) const {
    if (split().lag) {
      await_bits(counters(), levels(), [&](const Value& level) {
        // A scan in place must also wait until its own part has been read.
        const Value position = ancestor(part, level), bit = bit_of(position);
        return std::pair(counter_of(part.block, level, position), select(level == 0, bit, 0) + bit - 1);
      });
    }
    return team_.total(levels() * radix, [&](const Value& which) {
      const Value level = levels() - 1 - min(which / radix, levels() - 1);
      const Value position = ancestor(part, level),
                  sibling = position / radix * radix + io_.number(which % radix);
      const Value is_earlier = which < levels() * radix && sibling < position;
      const State state =
          totals().load(place_of(part.block, select(is_earlier, node(level, sibling), part.number)));
      return select(is_earlier, state, carry_.identity(lanes_));
    });
  }

  void scan_part(const Part& part) const {
    const RowLines row = lines_of(part.block);
    const Lines lines = lines_of(part, row, true);
    if (b_.depth > 0) {
      walk(lines, b_.depth, state_before(part));
      return;
    }
    const Tile tile(io_, b_, team_, row, lines.first);  // whose loads go on during the wait
    tile.scan(state_before(part));
  }

  // All in one launch.

  const Buffer& counters() const { return args_.memory(split().counters); }
  Value counters_per_block() const { return args_[split().levels.back()] - args_[split().parts] + 1; }
  static Value bit_of(const Value& position) { return 1 << cast(u32, position) % radix; }
  /// A node has a bit in its parent's counter.
  Value counter_of(const Block& block, const Value& level, const Value& position) const {
    return 1 + block.number * counters_per_block() + node(level + 1, position / radix) - args_[split().parts];
  }

  void zero_counters() const {
    const Value own = io_.cube() * b_.teams.cube + io_.number(unit_pos());
    if_(own <= args_[split().blocks] * counters_per_block(), [&] { counters().store(own, 0); });
  }

  /// The cube that publishes the last of a node's children goes on to make that node.
  void publish(const Part& part) const {
    for_range(0, levels(), 1, [&](const Value& level) {
      const Value position = ancestor(part, level);
      const Value children =
          publish_bit(counters(), counter_of(part.block, level, position), bit_of(position));
      break_if(children != highest(u32) || level + 1 == levels());
      if (levels() > 1) raise(part.block, level, position / radix);
    });
  }

  void run_with_lag() const {
    const Value ticket = io_.number(take_ticket(counters(), 0)), lag = args_[split().lag.value()];
    if_(ticket < chunks(), [&] {
      const Part part = part_at(ticket);
      fold_part(part);
      publish(part);
    });
    if_(ticket >= lag, [&] { scan_part(part_at(ticket - lag)); });
  }

  const Blueprint& b_;
  Io io_;
  const Arguments& args_;
  Carry carry_;
  int lanes_;
  TeamScan team_;
};

}  // namespace

Kernel scan_kernel(const Signature& signature, const Blueprint& blueprint) {
  return trace(signature.kernel_name() + "_scan", CubeDim{blueprint.teams.cube, blueprint.resident},
               [&] { ScanKernel(signature, blueprint).run(); });
}

}  // namespace cubefold::scan
