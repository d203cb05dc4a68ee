#include <cubefold/reduce/dense/share.h>

namespace cubefold::dense {
namespace {

class InputWalk {
 public:
  InputWalk(const Signature& signature, const Blueprint& blueprint, const Given& given, const Share& share)
      : signature_(signature),
        b_(blueprint),
        given_(given),
        share_(share),
        parallel_(is_parallel(b_.lines)),
        count_(share.count.empty() ? given[b_.count] : share.count),
        head_(head_length()),
        body_(b_.peels ? advanced(head_) : share.offsets),
        lines_(b_.peels || !share.count.empty() ? (count_ - head_) / along() : given[b_.reduced_lines]),
        form_{.lanes = parallel_ ? b_.piece * b_.width : b_.line,
              .size = b_.loads * along() / along_piece(),
              .run = along() / along_piece(),
              .step = along_piece(),
              .run_step = b_.teams.size * along()} {}

  State gather() const {
    const Gatherer gatherer{[&] { return signature_.begin(form_, b_.uses_hook); },
                            [&](const State& s, const TileLines& lines) {
                              return signature_.step(s, form_, read_tile(lines), b_.uses_hook);
                            },
                            [&](const State& s) { return signature_.end(s, form_, b_.uses_hook); },
                            form_.lanes};
    const State body = walk(signature_, route(), gatherer);
    return fold_lanes(signature_, b_.has_edges ? with_edges(body) : body, b_.outputs_per_team());
  }

  State gather_tile(const TileLines& lines) const {
    const State hook =
        signature_.step(signature_.begin(form_, b_.uses_hook), form_, read_tile(lines), b_.uses_hook);
    return fold_lanes(signature_, signature_.end(hook, form_, b_.uses_hook), b_.outputs_per_team());
  }

 private:
  /// Reduced elements in one load, and in one piece of it.
  int along() const { return parallel_ ? b_.line : b_.width; }
  int along_piece() const { return parallel_ ? b_.piece : 1; }

  /// The elements before the first aligned line.
  Value head_length() const {
    if (!b_.peels) return constant(given_.address(), 0);
    return min(-(given_[b_.skew] + share_.offsets[b_.lead]) & (b_.line - 1), count_);
  }

  /// The offsets `elements` into the one reduced dimension.
  std::vector<Value> advanced(const Value& elements) const {
    return locate(given_, Grid{{{{}, 1, b_.reduced.axes[0].strides}}}, elements, share_.offsets);
  }

  Walk route() const {
    const int team = b_.teams.size;
    if (share_.part.empty()) {
      return {share_.member, lines_,      constant(given_.address(), team * b_.loads), b_.loads, team,
              b_.depth,      b_.all_whole};
    }
    const Value start = share_.part * given_[b_.split.step];
    return {start + share_.member,
            min(lines_, start + given_[b_.split.span]),
            given_[b_.split.stride],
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

  Load locate_load(const TileLines& lines, int number) const {
    const Value& position = lines.positions[number];
    const Values offsets = locate(given_, b_.reduced, position, body_);
    Value items_inside = share_.outputs_inside;
    Value before = head_ + (lines.first + number * b_.teams.size) * along();
    if (parallel_ && b_.ragged) {
      const Given::Division place = given_.divide(position, b_.reduced.axes[0].extent);
      items_inside = given_[b_.ragged_extent] - place.remainder * b_.line;
      before = place.quotient * given_[b_.ragged_extent] + place.remainder * b_.line;
    }
    return {offsets, items_inside, b_.ordered ? share_.offsets.back() + before : offsets.back()};
  }

  /// For each load, a patch of each input or word of a state. An edge has `items` rows, of any alignment.
  std::vector<Values> read(const std::vector<Load>& loads, std::optional<int> items = {}) const {
    const std::int64_t words = signature_.definition().takes_states() ? signature_.words() : 1;
    std::vector<Values> patches(loads.size());
    for (std::size_t i = 0; i < b_.reads; ++i) {
      const Blueprint::Operand& input = b_.operands[i];
      const Buffer& memory = given_.memory(input.memory);
      Patch patch = input.patch;
      if (items) patch = {*items, patch.width, patch.item_stride, patch.lane_stride};
      for (std::int64_t word = 0; word < words; ++word) {
        Values offsets;
        for (const Load& load : loads)
          offsets.push_back(word == 0 ? load.offsets[i]
                                      : load.offsets[i] + given_[input.entry_stride] * word);
        const bool is_covered = input.cover.shape.chunk > 0 && !items;
        const Values covered =
            is_covered ? read_covered(given_, input.cover, memory.type(), offsets) : Values();
        for (std::size_t j = 0; j < loads.size(); ++j) {
          patches[j].push_back(
              is_covered ? covered[j]
                         : read_patch(given_, memory, offsets[j], patch, loads[j].items_inside, b_.reuse));
        }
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
    const Value stride = b_.ordered ? constant(given_.address(), 1) : given_[b_.index_lane_stride];
    const Value rows =
        parallel_ ? row_numbers(given_.address(), b_.piece, b_.width) : constant(given_.address(), 0);
    return splat(first + (rows + item) * stride, form_.lanes);
  }

  InputTile read_tile(const TileLines& lines) const {
    std::vector<Load> loads;
    for (int load = 0; load < b_.loads; ++load) loads.push_back(locate_load(lines, load));
    const std::vector<Values> patches = read(loads);
    InputTile tile;
    for (int load = 0; load < b_.loads; ++load) {
      for (int item = 0; item < along(); item += along_piece()) {
        tile.lines.push_back(each(patches[load], [&](const Value& patch) {
          return parallel_ ? slice(patch, item * b_.width, form_.lanes)
                           : slice(patch, item, b_.line, b_.width);
        }));
        tile.indices.push_back(indices(loads[load].first_index, item));
        const bool may_stick_out = parallel_ && b_.ragged && item + b_.piece > 1;
        tile.valid.push_back(may_stick_out ? lines.valid[load] && lanes_inside(loads[load].items_inside, item)
                                           : lines.valid[load]);
      }
    }
    return tile;
  }

  /// Adds the elements before and after the whole lines, a piece for each member. The first part takes them.
  State with_edges(const State& body) const {
    const Value tail = head_ + lines_ * b_.line;
    const Value head_pieces = (head_ + (b_.piece - 1)) / b_.piece;
    Value pieces = head_pieces + (count_ - tail + (b_.piece - 1)) / b_.piece;
    if (!share_.part.empty()) pieces = select(share_.part == 0, pieces, 0);

    const StateVariable total(body);
    for_range(share_.member, pieces, b_.teams.size, [&](const Value& piece) {
      const Value in_head = piece < head_pieces;
      const Value start = select(in_head, piece * b_.piece, tail + (piece - head_pieces) * b_.piece);
      const Value inside = min(select(in_head, head_, count_) - start, b_.piece);
      const std::vector<Value> offsets = advanced(start);
      const State lifted =
          signature_.lift(read({{offsets, inside, {}}}, b_.piece)[0],
                          indices(offsets.back() + (b_.ordered ? start : constant(given_.address(), 0)), 0));

      total.set(signature_.combine(
          total.get(), select(lanes_inside(inside, 0), lifted, signature_.identity(form_.lanes))));
    });
    return total.get();
  }

  const Signature& signature_;
  const Blueprint& b_;
  const Given& given_;
  const Share& share_;
  bool parallel_;
  Value count_;
  Value head_;
  std::vector<Value> body_;  // the offsets of the first whole line
  Value lines_;
  TileForm form_;
};

}  // namespace

Blueprint Blueprint::alone(int tile) const {
  Blueprint reading = *this;
  reading.teams.size = reading.depth = 1;
  reading.loads = tile;
  reading.peels = reading.has_edges = false;
  return reading;
}

Blueprint Blueprint::alone_by_elements(int tile) const {
  Blueprint reading = alone(tile);
  reading.line = reading.piece = reading.reduced.axes[0].step = 1;
  for (std::size_t i = 0; i < reads && line > 1; ++i) {
    Patch& patch = reading.operands[i].patch;
    patch = {1, patch.width, patch.item_stride, patch.lane_stride};
  }
  return reading;
}

State gather_input(const Signature& signature, const Blueprint& blueprint, const Given& given,
                   const Share& share) {
  return InputWalk(signature, blueprint, given, share).gather();
}

State gather_tile(const Signature& signature, const Blueprint& blueprint, const Given& given,
                  const Share& share, const TileLines& lines) {
  return InputWalk(signature, blueprint, given, share).gather_tile(lines);
}

}  // namespace cubefold::dense
