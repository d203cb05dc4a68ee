#include <cubefold/reduce/routines/dense/share.h>

namespace cubefold::dense {
namespace {

class InputWalk {
 public:
  InputWalk(const Signature& signature, const Blueprint& blueprint, const Arguments& args, const Share& share)
      : signature_(signature),
        b_(blueprint),
        args_(args),
        share_(share),
        parallel_(is_parallel(b_.lines)),
        count_(share.count.empty() ? args[b_.count] : share.count),
        head_(head_length()),
        body_(b_.peels ? advanced(share.offsets, head_) : share.offsets),
        lines_(b_.peels || !share.count.empty() ? (count_ - head_) / along() : args[b_.reduced_lines]),
        form_{.lanes = parallel_ ? b_.piece * b_.width : b_.line,
              .size = b_.loads * along() / along_piece(),
              .run = along() / along_piece(),
              .step = along_piece(),
              .run_step = b_.teams.size * along()} {}

  State gather() const {
    const TileFold tile_fold{[&] { return signature_.begin(form_, b_.uses_hook); },
                             [&](const State& s, const TileLines& lines) {
                               return signature_.step(s, form_, read_tile(in_streams(lines)), b_.uses_hook);
                             },
                             [&](const State& s) { return signature_.end(s, form_, b_.uses_hook); },
                             form_.lanes};
    const State body = walk(signature_, route(), tile_fold);
    return b_.has_edges ? with_edges(body) : body;
  }

  LoadedTile load_tile(const TileLines& lines) const {
    return {&signature_, form_, read_tile(lines), b_.uses_hook, b_.outputs_per_team()};
  }

 private:
  /// Reduced elements in one load, and in one piece of it.
  int along() const { return parallel_ ? b_.line : b_.width; }
  int along_piece() const { return parallel_ ? b_.piece : 1; }

  /// The elements before the first aligned line.
  Value head_length() const {
    if (!b_.peels) return constant(args_.address(), 0);
    return min(-(args_[b_.misalignment] + share_.offsets[b_.lead]) & (b_.line - 1), count_);
  }

  /// The offsets `elements` further along the innermost reduced dimension.
  Values advanced(const Values& offsets, const Value& elements) const {
    return locate(args_, Grid{{{{}, 1, b_.reduced.axes[0].strides}}}, elements, offsets);
  }

  Walk route() const {
    const int team = b_.teams.size;
    if (share_.part.empty()) {
      return {share_.member, lines_,      constant(args_.address(), team * b_.loads), b_.loads, team,
              b_.depth,      b_.all_whole};
    }
    const Value start = share_.part * args_[b_.split.step];
    return {start + share_.member,
            min(lines_, start + args_[b_.split.span]),
            args_[b_.split.stride],
            b_.loads,
            team,
            b_.depth,
            b_.all_whole};
  }

  /// Where a load of whole lines finds them.
  struct Load {
    Values offsets;
    Value items_inside;  ///< Empty if all are.
    Value first_index;
  };

  Load next_load(const TileLines& lines, const std::vector<Load>& earlier) const {
    const auto number = static_cast<int>(earlier.size());
    const Value& position = lines.positions[number];
    const Value further = constant(args_.address(), number * b_.teams.size * (parallel_ ? b_.line : 1));
    const Values offsets = b_.stays_in_run && number > 0 ? advanced(earlier[0].offsets, further)
                                                         : locate(args_, b_.reduced, position, body_);
    Value items_inside = share_.outputs_inside;
    Value before = head_ + (lines.first + number * b_.teams.size) * along();
    if (parallel_ && b_.ragged) {
      const Arguments::Division place = args_.divide(position, b_.reduced.axes[0].extent);
      if (!b_.has_edges) items_inside = args_[b_.ragged_extent] - place.remainder * b_.line;
      before = place.quotient * args_[b_.ragged_extent] + place.remainder * b_.line;
    }
    return {offsets, items_inside, b_.ordered ? share_.offsets.back() + before : offsets.back()};
  }

  std::vector<Load> loads_of(const TileLines& lines) const {
    std::vector<Load> loads;
    for (int load = 0; load < b_.loads; ++load) loads.push_back(next_load(lines, loads));
    return loads;
  }

  /// Past the end of the walk the offsets mean nothing, which does a CPU no harm.
  void prefetch(TileLines lines) const {
    if (b_.lines_ahead.is(0) && b_.elements_ahead.is(0)) return;
    lines.positions =
        each(lines.positions, [&](const Value& position) { return position + args_[b_.lines_ahead]; });
    for (const Load& load : loads_of(lines)) {
      for (std::size_t i = 0; i < b_.reads; ++i) {
        if (!b_.operands[i].is_prefetched) continue;
        prefetch_elements(args_.memory(b_.operands[i].memory), load.offsets[i] + args_[b_.elements_ahead],
                          b_.line * b_.width);
      }
    }
  }

  /// An input's patch at each offset. An edge has `items` rows, of any alignment.
  Values read_input(const Blueprint::Operand& input, const Values& offsets, const std::vector<Load>& loads,
                    std::optional<int> items) const {
    const Buffer& memory = args_.memory(input.memory);
    if (input.cover.shape.chunk > 0 && !items)
      return read_covered(args_, input.cover, memory.type(), offsets);
    Patch patch = input.patch;
    if (items) patch = {*items, patch.width, patch.item_stride, patch.lane_stride};
    Values patches;
    for (std::size_t i = 0; i < loads.size(); ++i)
      patches.push_back(read_patch(args_, memory, offsets[i], patch, loads[i].items_inside, b_.reuse));
    return patches;
  }

  /// For each load, a patch of each input or word of a state.
  std::vector<Values> read(const std::vector<Load>& loads, std::optional<int> items = {}) const {
    const std::int64_t words = signature_.definition().takes_states() ? signature_.words() : 1;
    std::vector<Values> patches(loads.size());
    for (std::size_t i = 0; i < b_.reads; ++i) {
      const Blueprint::Operand& input = b_.operands[i];
      Values offsets;
      for (const Load& load : loads) offsets.push_back(load.offsets[i]);
      for (std::int64_t word = 0; word < words; ++word) {
        const Values one_each = read_input(input, offsets, loads, items);
        for (std::size_t j = 0; j < loads.size(); ++j) patches[j].push_back(one_each[j]);
        offsets = each(offsets, [&](const Value& offset) { return offset + args_[input.entry_stride]; });
      }
    }
    return patches;
  }

  /// For each lane of a piece that starts `item` rows into a load, whether its row is among those inside.
  Value lanes_inside(const Value& inside, int item) const {
    const Value rows = b_.piece == 1 ? constant(u32, 0) : row_numbers(u32, b_.piece, b_.width);
    return rows + item < cast(u32, inside.type() == u32 ? inside : min(inside, b_.line));
  }

  /// The indices of a piece that starts `item` elements into a load whose first index is `first`.
  Value indices(const Value& first, int item) const {
    const Value stride = b_.ordered ? constant(args_.address(), 1) : args_[b_.index_lane_stride];
    const Value rows =
        parallel_ ? row_numbers(args_.address(), b_.piece, b_.width) : constant(args_.address(), 0);
    return splat(first + (rows + item) * stride, form_.lanes);
  }

  TileLines in_streams(TileLines lines) const {
    if (!b_.tile_streams) return lines;
    const Value moved = b_.tile_streams->at_turn(args_, lines.first / b_.loads) * b_.loads - lines.first;
    lines.positions = each(lines.positions, [&](const Value& position) { return position + moved; });
    return lines;
  }

  InputTile read_tile(const TileLines& lines) const {
    prefetch(lines);
    const std::vector<Load> loads = loads_of(lines);
    const std::vector<Values> patches = read(loads);
    InputTile tile;
    for (int load = 0; load < b_.loads; ++load) {
      for (int item = 0; item < along(); item += along_piece()) {
        tile.lines.push_back(each(patches[load], [&](const Value& patch) {
          return parallel_ ? slice(patch, item * b_.width, form_.lanes)
                           : slice(patch, item, b_.line, b_.width);
        }));
        tile.indices.push_back(indices(loads[load].first_index, item));
        const bool may_stick_out = parallel_ && b_.ragged && !b_.has_edges && item + b_.piece > 1;
        tile.valid.push_back(may_stick_out ? lines.valid[load] && lanes_inside(loads[load].items_inside, item)
                                           : lines.valid[load]);
      }
    }
    return tile;
  }

  /// A stretch of the innermost reduced dimension, whose whole lines lie from `head` to `tail`.
  struct Run {
    Values offsets;
    Value head, tail, end;
  };

  /// The members of the first part share the edges of a single run. Of several, each has some runs of its
  /// own.
  State with_edges(const State& body) const {
    const Value zero = constant(args_.address(), 0);
    const int team = b_.teams.size;
    const Value first = share_.part.empty() ? share_.member : share_.part * team + share_.member;
    if (!b_.ragged) {
      const int past_all_pieces = 2 * b_.line;
      return add_edges(body, {share_.offsets, head_, head_ + lines_ * b_.line, count_},
                       select(first < team, first, past_all_pieces), team);
    }
    const Value members = (share_.part.empty() ? zero + 1 : args_[b_.split.parts]) * team;
    const Value extent = args_[b_.ragged_extent];
    const Value lines = args_[b_.reduced.axes[0].extent.value];
    const Walk route{first, args_[b_.runs], members, 1, 1, b_.runs_depth};
    const State ends = walk_states(signature_, route, form_.lanes, [&](const Value& run) {
      Values offsets = locate(args_, b_.reduced, run * lines, share_.offsets);
      if (b_.ordered) offsets.back() = offsets.back() + run * extent;
      return add_edges(signature_.identity(form_.lanes), {offsets, zero, lines * b_.line, extent}, zero, 1);
    });
    return signature_.combine(body, ends);
  }

  /// Adds every `step`-th piece of the elements before and after a run's whole lines.
  State add_edges(const State& state, const Run& run, const Value& first, int step) const {
    const Value head_pieces = (run.head + (b_.piece - 1)) / b_.piece;
    const Value pieces = head_pieces + (run.end - run.tail + (b_.piece - 1)) / b_.piece;
    const StateVariable total(state);
    for_range(first, pieces, step, [&](const Value& piece) {
      const Value in_head = piece < head_pieces;
      const Value start = select(in_head, piece * b_.piece, run.tail + (piece - head_pieces) * b_.piece);
      const Value inside = min(select(in_head, run.head, run.end) - start, b_.piece);
      const Values offsets = advanced(run.offsets, start);
      const State lifted = signature_.lift(read({{offsets, inside, {}}}, b_.piece)[0],
                                           indices(b_.ordered ? offsets.back() + start : offsets.back(), 0));
      total.set(signature_.combine(
          total.get(), select(lanes_inside(inside, 0), lifted, signature_.identity(form_.lanes))));
    });
    return total.get();
  }

  const Signature& signature_;
  const Blueprint& b_;
  const Arguments& args_;
  const Share& share_;
  bool parallel_;
  Value count_;
  Value head_;
  Values body_;  // the offsets of the first whole line
  Value lines_;
  TileForm form_;
};

}  // namespace

State gather_input(const Signature& signature, const Blueprint& blueprint, const Arguments& args,
                   const Share& share) {
  return fold_lanes(signature, gather_lanes(signature, blueprint, args, share), blueprint.outputs_per_team());
}

State gather_lanes(const Signature& signature, const Blueprint& blueprint, const Arguments& args,
                   const Share& share) {
  return InputWalk(signature, blueprint, args, share).gather();
}

LoadedTile load_tile(const Signature& signature, const Blueprint& blueprint, const Arguments& args,
                     const Share& share, const TileLines& lines) {
  return InputWalk(signature, blueprint, args, share).load_tile(lines);
}

State LoadedTile::state() const {
  const State stepped = signature->step(signature->begin(form, uses_hook), form, tile, uses_hook);
  return fold_lanes(*signature, signature->end(stepped, form, uses_hook), lanes);
}

std::vector<State> LoadedTile::each_state() const {
  std::vector<State> states;
  for (int line = 0; line < form.size; ++line) {
    const State lifted = signature->lift(tile.lines[line], tile.indices[line]);
    for (int first = 0; first < form.lanes; first += lanes)
      states.push_back(each(lifted, [&](const Value& value) { return slice(value, first, lanes); }));
  }
  return states;
}

}  // namespace cubefold::dense
